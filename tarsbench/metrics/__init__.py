"""A class for each metric, and the statistics that compare models by any of them."""
