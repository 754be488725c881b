"""A stack in its own VM, served to Linux by the proxy: see docs/internals/appliance.md."""
