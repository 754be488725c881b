"""`bench --vs linux`: `package` fetches Debian's kernel, `machine` boots it, and `comparison`
decides what it runs."""
