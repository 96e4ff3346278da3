"""R's data files: `objects` parses them, `columns` converts a vector, and `tables` a whole table."""
