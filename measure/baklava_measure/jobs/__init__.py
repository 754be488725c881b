"""Whole jobs: `suite` lists them, `boots` measures them, and `ratios` sets them beside Linux."""
