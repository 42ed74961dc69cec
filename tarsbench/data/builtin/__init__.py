"""The datasets that need only a name: the published ones of `catalogue`, and the synthetic `demo`."""
