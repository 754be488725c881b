"""SQLite, unchanged, as a benchmark and as a test of real programs."""
