"""Certified solvers: matrices in, results and certificates out."""
