"""What the fitted models and the estimators of all features share."""
