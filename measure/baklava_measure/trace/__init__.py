"""`baklava trace`: `requests` pairs a trace's events up, and the other modules show the result."""
