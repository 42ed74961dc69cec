"""Reading users' files and DataFrames.

`reader` (ratings and queries) and `attributes` are the ways in. Each takes two steps:

1. `formats/` finds the wanted columns, with the help of `columns`, `attribute_columns` and `known_layouts`,
   and returns them as `raw.RawColumns`.
2. `values` and `times` turn those columns into ids, ratings and nanoseconds. For events, `totals` and
   `positions` validate the table first, and `time_columns` selects the time by the columns' values.

A column's role is what it stands for: "user", "item", "rating" or "time".
"""
