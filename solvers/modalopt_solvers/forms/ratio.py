"""The maximum of a ratio of quadratic forms over a polyhedral cone."""

from dataclasses import dataclass

import numpy as np

from modalopt_solvers.arrays import Array, Bools, Floats


@dataclass(frozen=True, eq=False)
class Ratio:
    """Maximise x'Bx / x'Wx over x'Wx > 0, Ax = 0, Gx >= 0, and x_i >= 0 wherever `signed`."""

    B: Floats
    W: Floats
    A: Floats
    G: Floats
    signed: Bools

    def arrays(self) -> dict[str, Array]:
        """The problem as a certificate stores it."""
        return {"B": self.B, "W": self.W, "A": self.A, "G": self.G, "signed": self.signed}

    @property
    def scale(self) -> Floats:
        """The scale of each x_i that gives W a unit diagonal, or that gives B one where W's is zero."""
        between, within = self.B.diagonal(), self.W.diagonal()
        fallback = np.where(between > 0, between, 1)
        scale: Floats = np.where(within > 0, within, fallback) ** -0.5
        return scale

    def scaled(self) -> tuple[Floats, Floats, Floats, Floats]:
        """B, W, A and G for x / `scale`, with rows of size 1. They are rounded, so no proof rests on them."""
        scale = self.scale
        B, W = (form * scale * scale[:, None] for form in (self.B, self.W))
        A, G = (rows * scale / np.abs(rows * scale).max(axis=1, keepdims=True) for rows in (self.A, self.G))
        return B, W, A, G


def cone_normals(signed: Bools, rows: Floats) -> Floats:
    """Every inequality of a cone as a row: first the signed coordinates, then `rows`. The proofs call this H."""
    return np.vstack([np.eye(len(signed))[signed], rows])
