"""k-means on points: local search, size-bounded assignment, and bounds."""
