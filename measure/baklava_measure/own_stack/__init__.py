"""`bench --stack`: `variants` derives the stacks to compare, and `session` measures them."""
