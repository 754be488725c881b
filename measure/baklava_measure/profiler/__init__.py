"""`bench --profile`: `recording` runs QEMU's plugin, and `symbols` names the code that it saw."""
