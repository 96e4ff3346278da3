"""How far a search has come."""

import numpy as np

from modalopt_solvers.certificate import Node
from modalopt_solvers.clock import Clock
from modalopt_solvers.result import relative_gap


class Standing:
    """The best value, and the best bound with the proof that the checker has accepted for it."""

    def __init__(self, value: float, bound: float, floor: float, clock: Clock, seed: int) -> None:
        self.value, self.bound, self.floor = value, bound, floor
        self.proof, self.method = Node("open"), "none"
        self.clock, self.random = clock, np.random.default_rng(seed)

    @property
    def gap(self) -> float:
        return relative_gap(self.value, self.bound, self.floor)

    @property
    def closed(self) -> bool:
        return self.gap <= self.clock.gap or self.value == self.bound

    def record_bound(self, bound: float, proof: Node, method: str) -> None:
        self.bound, self.proof, self.method = bound, proof, method
        self.clock.report(self.value, bound)
