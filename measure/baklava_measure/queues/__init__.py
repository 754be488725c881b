"""The suite `queues`: a bare disk at depth. docs/results/queues.md has the method."""
