"""Global maximisation of a ratio of quadratic forms over a polyhedral cone."""
