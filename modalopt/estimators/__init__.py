"""Fitted models, and their scikit-learn estimators."""
