"""From a config to cells, workers and stored results."""
