"""Arithmetic on rows of piecewise linear functions: dense where levels are shared, ragged elsewhere."""
