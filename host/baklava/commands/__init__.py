"""One module for each command of `baklava`."""
