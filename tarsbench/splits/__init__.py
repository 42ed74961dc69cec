"""A class for each protocol: what a model may learn, and which rows are scored."""
