"""The modelling layer: what all optimization problems share, and what a new one builds on."""
