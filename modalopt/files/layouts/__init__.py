"""The ways in which a sheet can hold distributions."""
