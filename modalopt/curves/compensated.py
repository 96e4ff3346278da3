"""A running sum that keeps what rounding takes from it, for use inside other kernels."""

from modalopt_solvers.deferred import kernel


@kernel(inline="always")
def add_compensated(total: float, error: float, term: float) -> tuple[float, float]:
    """The new total, and the sum of all that rounding has taken from it (Knuth's two-sum)."""
    new = total + term
    added = new - total
    return new, error + ((total - (new - added)) + (term - added))
