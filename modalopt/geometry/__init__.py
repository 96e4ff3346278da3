"""Exact Wasserstein geometry: from tables to distances, barycenters and matrices."""
