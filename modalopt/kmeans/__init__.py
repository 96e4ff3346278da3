"""k-means on tables of distributions, and the assignment of units to given prototypes."""
