"""What the Numba models share.

`jit` has the decorators, `lanes` and `linalg` the arithmetic, and `storage` the arrays that grow. An online
model subclasses `online.CompiledModel`, and its kernel runs a `schedule.Schedule`.

In the shapes of arrays, `n+` is a length of n that is padded with zeros to a multiple of `lanes.LANES`.
"""
