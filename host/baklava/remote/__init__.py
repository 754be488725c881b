"""The host's half of `push` and `pull`: see docs/internals/store-transfer.md."""
