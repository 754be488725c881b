"""`bench --vs linux`: `package` fetches Debian's kernel, and `comparison` runs workloads on it."""
