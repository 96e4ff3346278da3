"""The forms in which problems reach the solvers and the checker. They are data, and prove nothing."""
