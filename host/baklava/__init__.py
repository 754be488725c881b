"""Baklava: a stackable file system of isolated servers on an L4 microkernel."""
