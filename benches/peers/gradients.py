"""The gradient of a wave's final sum of squares with respect to `c2`, on a periodic cube."""

from typing import Any

import numpy as np

from workloads import Array, Workload, laplacian, whole

BLOCKS, BLOCK_STEPS = 20, 20
"""A peer keeps the state before each block of steps, and recomputes the rest."""

MEMORY = 80
"""The arrays that a peer may hold at once."""


def rolled_laplacian(library: Any, u: Array) -> Array:
    """W3's Laplacian, in `numpy` or `jax.numpy`."""
    moves = [(side * d, axis) for d in range(1, 5) for axis in range(3) for side in (1, -1)]
    return laplacian(u, *(library.roll(u, by, axis) for by, axis in moves))


def reference(c2: Array, start: Array) -> tuple[float, Array]:
    """The sum of squares and its gradient, from the adjoint equation. It stores every step."""
    before, now, laplacians = start, start, []
    for _ in range(BLOCKS * BLOCK_STEPS):
        laplacians.append(rolled_laplacian(np, now))
        before, now = now, 2.0 * now - before + c2 * laplacians[-1]
    later, adjoint, gradient = np.zeros_like(now), 2.0 * now, np.zeros_like(now)
    for stored in reversed(laplacians):
        gradient += adjoint * stored
        later, adjoint = adjoint, 2.0 * adjoint - later + rolled_laplacian(np, c2 * adjoint)
    return float(np.sum(now * now)), gradient


def gradients(shrink: int = 1) -> dict[str, Workload]:
    """The cubes of `c2` and of the wave at rest, by id."""
    return {"G1": Workload("G1", (256 // shrink,) * 3, whole, whole, inputs=2, dtype="float32")}
