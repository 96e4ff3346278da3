"""Barycenters of a table or of its clusters, under constraints.

The name is plural because `modalopt.barycenter` is a function.
"""
