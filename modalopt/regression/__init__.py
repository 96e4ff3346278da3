"""Regression between distributions: its problem, fitted model, estimator and recheck."""
