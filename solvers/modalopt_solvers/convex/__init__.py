"""Convex problems: quadratic programs, and the assignment of units to clusters of bounded size."""
