"""The IDL compiler: IDL4's CORBA dialect in, header-only C++ stubs and dispatchers out.

`syntax` parses a file, `analysis` turns the tree into the checked `model`, `wire` places each
parameter in a message, and `cpp` renders the header.
"""
