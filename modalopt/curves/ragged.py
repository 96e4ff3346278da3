"""Rows of functions that each have their own levels. No grid is ever merged across all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from modalopt.curves import integrals, sums
from modalopt.curves.dense import whitened
from modalopt.curves.grid import Arrays, Bins
from modalopt_solvers.arrays import Floats, Ints
from modalopt_solvers.parallel import in_slices, in_threads


@dataclass(frozen=True, eq=False)
class RaggedRows:
    """Function (i, j) is `base[i, j]` plus the curves `spans[i, j]` of `pieces`, one for each half.

    The halves are f(t) and f(1 - t) on [0, 1/2], which keeps relative precision in both tails and makes
    mirroring exact. An even or odd function has one half, which counts twice.
    """

    pieces: Floats
    spans: Ints
    base: Floats

    @classmethod
    def of(cls, columns: Sequence[Bins]) -> Self:
        n, p = len(columns[0].starts) - 1, len(columns)
        first = np.cumsum([0] + [len(column.lower) + 2 * n for column in columns])
        pieces, spans, base = np.empty((first[-1], 3)), np.empty((p, n, 2, 2), np.int64), np.empty((p, n))

        def fold(j: int) -> None:
            c = columns[j]
            sums.fold(c.lower, c.upper, c.weight, c.starts, pieces, first[j], spans[j], base[j])

        in_threads(fold, range(p), len(pieces))
        return cls(pieces, spans.swapaxes(0, 1).copy(), base.T.copy())

    def __len__(self) -> int:
        return len(self.spans)

    @cached_property
    def sizes(self) -> Ints:
        """The number of pieces in each row."""
        sizes: Ints = _lengths(self.spans).sum((1, 2))
        return sizes

    @property
    def _arrays(self) -> tuple[Floats, Ints, Floats]:
        return self.pieces, self.spans, self.base

    def take(self, rows: Ints) -> Self:
        return type(self)(self.pieces, self.spans[rows], self.base[rows])

    def bins(self, variable: int) -> Arrays:
        arrays: Arrays = sums.unfold(
            self.pieces, self.spans[:, variable].copy(), self.base[:, variable].copy()
        )
        return arrays

    def part(self, parity: int) -> Self:
        """(f(t) + parity f(1 - t)) / 2."""
        pieces, spans = self._sums(self.spans[:, :, None], np.array([0.5, parity / 2]))
        return type(self)(pieces, spans, self.base * (parity > 0))

    def weighted_sum(self, a: Floats, b: Floats, centre: Floats) -> Self:
        """Each row's sum_j a_j (f_j(t) - centre_j) - b_j (f_j(1 - t) - centre_j), as one variable."""
        factors = np.append(a, -b)
        used = np.flatnonzero(factors) if factors.any() else [0]
        terms = np.concatenate([self.spans, self.spans[:, :, ::-1]], axis=1)[:, used].swapaxes(1, 2)
        pieces, spans = self._sums(terms[:, None], factors[used])
        return type(self)(pieces, spans, (self.base - centre) @ (a - b)[:, None])

    def centres(self, codes: Ints, weights: Floats) -> Self:
        (n, p, halves, _), counts = self.spans.shape, np.bincount(codes)
        order, first = np.argsort(codes, kind="stable"), counts.cumsum() - counts
        shares = (weights / np.bincount(codes, weights)[codes])[order]
        terms = self.spans[order].transpose(1, 2, 0, 3).reshape(-1, 2)
        groups = np.append((n * np.arange(p * halves)[:, None] + first).ravel(), len(terms))
        factors, same = np.tile(shares, p * halves), sums.alike(self.pieces, terms, groups)
        if same.any():  # The mean of equal curves is that curve, to the last bit.
            kept = ~np.repeat(same, np.diff(groups))
            kept[groups[:-1]], factors[groups[:-1][same]] = True, 1
            terms, factors, groups = terms[kept], factors[kept], np.append(0, kept.cumsum())[groups]
        pieces, spans = _add_up(self.pieces, terms, factors, groups)
        base = self.base[self._origins(codes, weights)]
        offsets = np.add.reduceat(shares[:, None] * (self.base - base[codes])[order], first)
        sums.raise_by(pieces, spans, np.repeat(offsets.T, halves, axis=0).ravel())
        return type(self)(pieces, spans.reshape(p, halves, -1, 2).transpose(2, 0, 1, 3).copy(), base)

    def moments(self, codes: Ints, weights: Floats, diagonal: bool = False) -> tuple[Self, Floats]:
        centres, origins = self.centres(codes, weights), self.take(self._origins(codes, weights))
        scatter = self._products(origins, codes, weights, codes, diagonal)
        each = np.arange(len(centres))
        scatter -= centres._products(origins, each, np.bincount(codes, weights).astype(float), each, diagonal)
        return centres, np.maximum(scatter, 0) if diagonal else scatter

    def gaps(self, origin: Self, diagonal: bool = False) -> Floats:
        return self._products(origin, np.zeros(len(self), np.int64), np.ones(len(self)), None, diagonal)

    def squares(self, other: Self, partners: Ints, root: Floats) -> Floats:
        """The squared distance from each row to the row of `other` that is its partner."""
        form, out = _form(root), np.empty(len(self))
        block = 1 + 2**20 // form.size
        for start in range(0, len(self), block):
            rows = np.arange(start, min(start + block, len(self)))
            products = self.take(rows)._products(
                other, partners[rows], np.ones(len(rows)), None, root.ndim == 1
            )
            out[rows] = products.reshape(len(rows), -1) @ form.ravel()
        return np.maximum(out, 0)

    def distances(self, other: Self | None, root: Floats) -> Floats:
        if other is not None:
            direct = len(other) * int(self.sizes.sum()) + len(self) * int(other.sizes.sum())
            if other.sizes.mean() > 20 * self.sizes.mean() and len(self) > 20 and direct > 1e6:
                return self._to_long(other, root)
            if self.sizes.mean() > 20 * other.sizes.mean() and len(other) > 20 and direct > 1e6:
                return other._to_long(self, root).T
        targets = self if other is None else other
        out = np.zeros((len(self), len(targets)))
        stops = np.arange(len(self)) if other is None else np.full(len(self), len(other))
        if root.ndim == 1:
            flat = self._flat and targets._flat

            def fill(rows: slice) -> None:
                mine = self.pieces, self.spans[rows], self.base[rows]
                integrals.gap_squares(*mine, *targets._arrays, root**2, flat, stops[rows], out[rows])

            in_slices(fill, len(self), out.size * float(self.sizes.mean()))
        for start in range(0, len(self), block := 1 + 2**17 // len(targets)):
            if root.ndim == 2:
                i, k = np.nonzero(np.arange(len(targets)) < stops[start : start + block, None])
                out[start + i, k] = self.take(start + i).squares(targets, k, root)
            if other is None:
                stop = start + block
                out[:stop, start:stop] += out[start:stop, :stop].T.copy()
        return out

    def projection(self, origin: Self, ends: Floats, root: Floats) -> Floats:
        """Orthogonal projections of the rows less the one of `origin`, on lines between the levels `ends`."""
        return whitened(self._coordinates(origin.base, ends) - origin._coordinates(origin.base, ends), root)

    def typical(self) -> Self:
        """A short row of middling spread, to measure the others from."""
        short = np.flatnonzero(self.sizes <= 2 * self.sizes.mean())
        extremes = self.pieces[self.spans[short, :, :, 0], 1]
        spread = (extremes[..., -1] - extremes[..., 0]).sum(1)
        return self.take(short[np.argpartition(spread, len(short) // 2)[[len(short) // 2]]])

    @cached_property
    def _flat(self) -> bool:
        return bool(integrals.flat(self.pieces, self.spans.reshape(-1, 2)))

    def _coordinates(self, origin: Floats, ends: Floats) -> Floats:
        n, p, halves, _ = self.spans.shape
        starts, shifts = self.spans[..., 0].flatten(), np.repeat(self.base - origin, halves)
        out = np.empty((len(starts), 2 * len(ends)))
        in_slices(
            lambda s: integrals.project(self.pieces, starts[s], shifts[s], ends, out[s]),
            len(out),
            self.sizes.sum(),
        )
        return out.reshape(n, p, -1)

    def _origins(self, codes: Ints, weights: Floats) -> Ints:
        """Each group's shortest row among those that are heavy enough to lie near its mean."""
        counts = np.bincount(codes)
        light = 2 * weights < (np.bincount(codes, weights) / counts)[codes]
        rank = (self.sizes + light * self.sizes.max()) * len(self) + np.arange(len(self))
        best = np.full(len(counts), rank.max())
        np.minimum.at(best, codes, rank)
        origins: Ints = best % len(self)
        return origins

    def _products(
        self, other: Self, partners: Ints, weights: Floats, slots: Ints | None, diagonal: bool
    ) -> Floats:
        """Weighted integrals of D D' for each row less its partner, summed by slot if there are any."""
        n, p, halves, _ = self.spans.shape
        shape, sizes = (p, 1 if diagonal else p), self.sizes + other.sizes[partners]

        def integrate(part: slice) -> Floats:
            rows = np.arange(part.start, part.stop)
            into, count = (rows - part.start, len(rows)) if slots is None else (slots[part], len(other))
            out, scratch = np.zeros((count, *shape)), np.empty((0 if diagonal else sizes[part].max(), 3))
            mass = weights[part] * (2 / halves)
            integrals.gap_products(
                *self._arrays, *other._arrays, rows, partners[part], mass, into, out, scratch
            )
            return out

        parts = in_slices(integrate, n, int(sizes.sum()) * shape[1] / 2)
        total: Floats = np.concatenate(parts) if slots is None else sum(parts[1:], parts[0])
        return total[..., 0] if diagonal else total + np.tril(total, -1).swapaxes(1, 2)

    def _sums(self, terms: Ints, factors: Floats) -> tuple[Floats, Ints]:
        """Curves of shape s from terms of shape (*s, len(factors), 2)."""
        flat = np.ascontiguousarray(terms).reshape(-1, 2)
        groups = np.arange(0, len(flat) + 1, len(factors))
        pieces, spans = _add_up(self.pieces, flat, np.tile(factors, len(groups) - 1), groups)
        return pieces, spans.reshape(*terms.shape[:-2], 2)

    def _shapes(self, origin: Self) -> tuple[Self, Floats]:
        """The rows less the one of `origin`, with means taken out; and those means less `base`."""
        spans, subtracted = self.spans.transpose(1, 2, 0, 3).copy(), origin.spans[0]
        pieces, into = _allocate(_lengths(spans) + _lengths(subtracted)[..., None])

        def subtract(at: tuple[int, ...]) -> None:
            sums.differences(self.pieces, spans[at], origin.pieces, subtracted[at][0], pieces, into[at])

        in_threads(subtract, np.ndindex(subtracted.shape[:2]), len(pieces))
        shapes = type(self)(pieces, into.transpose(2, 0, 1, 3).copy(), np.zeros(self.base.shape))
        means = shapes._coordinates(shapes.base, np.array([0.5]))[..., ::2].sum(2) * np.sqrt(0.5)
        sums.raise_by(pieces, shapes.spans.reshape(-1, 2), np.repeat(-means, 2))
        return shapes, means

    def _to_long(self, other: Self, root: Floats) -> Floats:
        """Distances to a few long rows, as |x|^2 - 2 <x, g> + |g|^2 for shapes, with locations apart."""
        (n, p), k, origin, form = self.base.shape, len(other), self.typical(), _form(root)
        zero = type(self)(np.array([[0.5, 0, 0]]), np.tile([0, 1], (1, p, 2, 1)), np.zeros((1, p)))
        shapes, means = self._shapes(origin)
        norms, out = shapes.squares(zero, np.zeros(n, np.int64), root), np.empty((n, k))

        def products(long: Self, j: int, half: int) -> Floats:
            if root.ndim == 1:
                pieces, (start, stop), factor = long.pieces, long.spans[0, j, half], form[j]
            else:
                (pieces, ((start, stop),)), factor = long._sums(long.spans[:, :, half], form[j]), 1
            spans = shapes.spans[:, j, half].copy()
            found: Floats = factor * integrals.long_products(shapes.pieces, spans, pieces[start:stop])
            return found

        for c in range(k):
            long, long_means = other.take(np.array([c]))._shapes(origin)
            jobs = [(long, j, half) for j, half in np.ndindex(p, 2)]
            inner = sum(in_threads(lambda job: products(*job), jobs, len(shapes.pieces) + len(long.pieces)))
            apart = norms - 2 * inner + long.squares(zero, np.zeros(1, np.int64), root)
            location = (self.base - other.base[c]) + (means - long_means)
            out[:, c] = np.maximum(apart, 0) + np.square(whitened(location[..., None], root)).sum(1)
        return out


def _form(root: Floats) -> Floats:
    return root**2 if root.ndim == 1 else root.T @ root


def _lengths(spans: Ints) -> Ints:
    return spans[..., 1] - spans[..., 0]


def _allocate(lengths: Ints) -> tuple[Floats, Ints]:
    stops = lengths.cumsum().reshape(lengths.shape)
    return np.empty((stops.flat[-1], 3)), np.stack([stops - lengths, stops], axis=-1)


def _add_up(pieces: Floats, terms: Ints, factors: Floats, groups: Ints) -> tuple[Floats, Ints]:
    out, spans = _allocate(np.add.reduceat(_lengths(terms), groups[:-1]))
    in_slices(
        lambda s: sums.add_up(pieces, terms, factors, groups[s.start : s.stop + 1], out, spans[s]),
        len(spans),
        len(out) * np.log2(len(terms) / len(spans)),
    )
    return out, spans
