"""What a config and `--set` can say. `run` and `train` share it."""
