"""Show a model the rows of a plan, and collect its answers."""
