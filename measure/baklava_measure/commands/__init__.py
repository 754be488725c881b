"""The subcommands that pyproject.toml adds to `baklava`."""
