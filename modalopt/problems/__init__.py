"""Optimization models on tables."""
