"""k-means on tables of distributions."""
