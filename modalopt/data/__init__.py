"""Distributions, and immutable tables of them."""
