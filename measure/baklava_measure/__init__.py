"""Benchmarks: `suites` plans the boots, `runner` makes them, and `report` shows the rows."""
