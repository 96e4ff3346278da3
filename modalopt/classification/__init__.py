"""Classifiers made of certified discriminant functions."""
