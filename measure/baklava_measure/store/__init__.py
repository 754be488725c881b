"""The store: `suite` lists its cases, `creates` measures those that count a disk's requests,
`targets` judges them, and `tables` shows them."""
