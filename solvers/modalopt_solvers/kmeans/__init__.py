"""k-means on points: the local search, the lower bounds, and the solve that brings them together."""
