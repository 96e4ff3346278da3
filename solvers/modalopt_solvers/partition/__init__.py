"""Lower bounds for k-means, and the search that closes the gap."""
