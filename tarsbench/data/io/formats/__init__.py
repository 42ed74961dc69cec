"""A module for each file format. `detect` picks one, and each returns `RawColumns`."""
