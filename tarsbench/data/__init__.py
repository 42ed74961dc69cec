"""From a name, a file or a DataFrame to a `Dataset`.

`spec` holds a dataset's settings, and `dataset.load` follows them: it reads the ratings (`sources`, through
`io/` or `builtin/`), marks any `fixed_split`, drops rows (`prepare`), finds the scale (`rating_scale`), and
says what it assumed (`account`).
"""
