"""Results as CSV files, tables, figures and a page, and `check`."""
