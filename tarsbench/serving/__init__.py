"""Train a model on a whole dataset, save it, load it, and recommend from it."""
