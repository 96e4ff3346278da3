"""Benchmarks of our methods and of whichever peers are installed."""

from modalopt.bench.registry import Answer, Limits, TooLarge, register

__all__ = ["Answer", "Limits", "TooLarge", "register"]
