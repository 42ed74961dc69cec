"""What `bench.py` times. `jobs` lists the jobs, `measures` has the ways to time one, and `entry` a model."""
