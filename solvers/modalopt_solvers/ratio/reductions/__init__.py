"""Restatements of a ratio problem, each of which applies itself and maps a solution back."""
