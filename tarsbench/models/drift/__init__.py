"""Drift: Bayesian matrix factorisation whose biases move over seconds, hours and months.

docs/drift.md has the equations. `model` joins a sampler and a filter: `handover` sums up what the sampler
has learned, and the filter in `informed` goes on from there.

The plain filter is in `filter`. Its kernel is `kalman`, which uses `beliefs` and `context`.

The sampler is in `gibbs`. `sampler` runs its sweeps, `side` holds the users' or the items' part of one,
and `conditionals` and `prior` make the draws. `posterior` is what it keeps to answer queries.

An owner is a user or an item, and its partners are those on the other side of its ratings.
"""
