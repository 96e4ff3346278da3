"""Forged certificates, one or more for each guard. `test_guards.py` runs them."""
