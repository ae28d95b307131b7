"""The whole solvers, on periodic cubes, written once for any library with NumPy's `roll`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from workloads import Array, total

State = Sequence[Array]
Shift = Callable[[Array, int, int], Array]
"""The value `by` points further along an axis, for an array, that axis and `by`."""
Store = Callable[[Array], Array]
"""What a value passes through before it is shifted."""

DT = 0.1
MOVES = [(x, y, z) for x in (0, 1, -1) for y in (0, 1, -1) for z in (0, 1, -1) if 0 in (x, y, z)]
WEIGHTS = [(1 / 3, 1 / 18, 1 / 36)[sum(map(abs, move))] for move in MOVES]
PLANES = [(1, 2), (0, 2), (0, 1)]


@dataclass(frozen=True)
class Solver:
    """A step of some arrays, which start at random values."""

    id: str
    side: int
    dtype: Literal["float32", "float64"]
    ranges: Sequence[tuple[float, float]]
    """For each array, its least value and the width of its range."""
    formula: Callable[..., State]
    """The new values of the arrays that change, from a `Shift` and all the arrays."""
    constants: int = 0
    """The arrays at the end that do not change."""

    @property
    def shape(self) -> tuple[int, ...]:
        """That of each array."""
        return (self.side,) * 3

    @property
    def changing(self) -> int:
        """The arrays at the start that change."""
        return len(self.ranges) - self.constants

    @property
    def bytes(self) -> int:
        """Those of a step that reads each array once, and writes it once if it changes."""
        return (len(self.ranges) + self.changing) * self.side**3 * np.dtype(self.dtype).itemsize

    def step(self, library: Any, *arrays: Array, store: Store = lambda array: array) -> State:
        """One step in `library`: `numpy`, `torch` or `jax.numpy`."""

        def shift(array: Array, axis: int, by: int) -> Array:
            return library.roll(store(array), -by, 2 - axis) if by else array

        return tuple(self.formula(shift, *arrays))


def heat(shift: Shift, t: Array) -> State:
    """A1."""
    around = total([shift(t, axis, by) for axis in range(3) for by in (-1, 1)])
    return [t + DT * (around - 6.0 * t)]


def acoustic(shift: Shift, p: Array, *v: Array) -> State:
    """A2."""
    new = [v[a] - DT * (p - shift(p, a, -1)) for a in range(3)]
    return [p - DT * total([shift(new[a], a, 1) - new[a] for a in range(3)]), *new]


def elastic(shift: Shift, *arrays: Array) -> State:
    """A3: velocities, normal stresses, shear stresses, and then the buoyancy, lambda and mu."""
    v, normal, shear, (buoyancy, lame, mu) = (arrays[k : k + 3] for k in range(0, 12, 3))

    def d(u: Array, axis: int, up: int) -> Array:
        near = shift(u, axis, up) - shift(u, axis, up - 1)
        return 9 / 8 * near - 1 / 24 * (shift(u, axis, up + 1) - shift(u, axis, up - 2))

    def mean(u: Array, axis: int) -> Array:
        return 0.5 * (u + shift(u, axis, -1))

    def force(a: int) -> Array:
        return total(
            [d(normal[a], a, 0) if a == b else d(shear[3 - a - b], b, 1) for b in range(3)]
        )

    v = tuple(v[a] + DT * mean(buoyancy, a) * force(a) for a in range(3))
    squeeze = lame * total([d(v[a], a, 1) for a in range(3)])
    return [
        *v,
        *(normal[a] + DT * (squeeze + 2.0 * mu * d(v[a], a, 1)) for a in range(3)),
        *(
            shear[k] + DT * mean(mean(mu, a), b) * (d(v[a], b, 0) + d(v[b], a, 0))
            for k, (a, b) in enumerate(PLANES)
        ),
    ]


def lattice_boltzmann(shift: Shift, *old: Array) -> State:
    """A4."""

    def signed(signs: Sequence[int], terms: State) -> Array:
        pairs = zip(signs, terms, strict=True)
        return total([term if sign > 0 else -term for sign, term in pairs if sign] or [0.0])

    pairs = zip(old, MOVES, strict=True)
    f = [shift(shift(shift(f, 0, -x), 1, -y), 2, -z) for f, (x, y, z) in pairs]
    density = total(f)
    volume = 1.0 / density
    u = [signed([move[a] for move in MOVES], f) * volume for a in range(3)]
    at_rest = 1.0 - 1.5 * total([part * part for part in u])
    along = [signed(move, u) for move in MOVES]
    return [
        f[k] + 1.2 * (WEIGHTS[k] * density * (at_rest + along[k] * (3.0 + 4.5 * along[k])) - f[k])
        for k in range(19)
    ]


def weno(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    """The value between `c` and `d`."""

    def weight(ideal: float, curve: Array, slope: Array) -> Array:
        roughness = 1e-6 + 13 / 12 * (curve * curve) + 0.25 * (slope * slope)
        return ideal / (roughness * roughness)

    w0 = weight(0.1, a - 2.0 * b + c, a - 4.0 * b + 3.0 * c)
    w1 = weight(0.6, b - 2.0 * c + d, b - d)
    w2 = weight(0.3, c - 2.0 * d + e, 3.0 * c - 4.0 * d + e)
    blend = w0 * (2.0 * a - 7.0 * b + 11.0 * c) + w1 * (5.0 * c - b + 2.0 * d)
    return (blend + w2 * (2.0 * c + 5.0 * d - e)) / (6.0 * (w0 + w1 + w2))


def euler(shift: Shift, *q: Array) -> State:
    """A5."""
    volume = 1.0 / q[0]
    u = [q[1 + a] * volume for a in range(3)]
    pressure = 0.4 * (q[4] - 0.5 * total([q[1 + a] * u[a] for a in range(3)]))

    def inflow(k: int, axis: int) -> Array:
        flux = q[1 + axis] if k == 0 else (q[k] + pressure if k == 4 else q[k]) * u[axis]
        flux = flux + pressure if k == 1 + axis else flux
        up, down = 0.5 * (flux + 2.0 * q[k]), 0.5 * (flux - 2.0 * q[k])
        face = weno(*(shift(up, axis, by) for by in range(-2, 3)))
        face = face + weno(*(shift(down, axis, by) for by in range(3, -2, -1)))
        return shift(face, axis, -1) - face

    return [q[k] + 1e-3 * total([inflow(k, axis) for axis in range(3)]) for k in range(5)]


def solvers(shrink: int = 1) -> dict[str, Solver]:
    """All solvers by id, with their axes `shrink` times shorter than the published ones."""
    large, unit = 512 // shrink, [(0.0, 1.0)]
    gas = [(least, 0.2) for least in (1.0, 0.0, 0.0, 0.0, 2.5)]
    listed = [
        Solver("A1", large, "float64", unit, heat),
        Solver("A2", large, "float64", unit * 4, acoustic),
        Solver("A3", large, "float32", unit * 12, elastic, constants=3),
        Solver("A4", large // 2, "float32", [(w, 0.1 * w) for w in WEIGHTS], lattice_boltzmann),
        Solver("A5", large // 2, "float64", gas, euler),
    ]
    listed += [replace(solver, id=f"A6/{solver.id}", side=64) for solver in listed[:3]]
    return {solver.id: solver for solver in listed}
