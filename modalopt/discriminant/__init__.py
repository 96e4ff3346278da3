"""The linear discriminant for distributions: its problem, classifier, estimator and recheck."""
