"""A stack in a VM of its own, served to Linux by the proxy. docs/appliance.md has the design."""
