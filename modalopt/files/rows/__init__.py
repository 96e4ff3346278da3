"""The steps of `aggregate`: raw rows are read, sorted within their groups, and binned."""
