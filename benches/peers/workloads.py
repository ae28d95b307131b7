"""The workloads, written once for any library with NumPy's operators.

The last axis is contiguous here, and the first in Ferrogrid, so shapes are the reverse of ours.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

Array = Any
"""An array of NumPy or of a peer."""

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    """Random inputs of one shape, views of them, and a formula of those views."""

    id: str
    shape: Shape
    views: Callable[..., Sequence[Array]]
    formula: Callable[..., Array]
    inputs: int = 1
    dtype: Literal["float32", "float64"] = "float64"
    halo: Shape = ()
    """The layers on each side of each axis that are no part of the interior."""
    keeps_halo: bool = False
    """Whether the result goes into the interior of an array of the inputs' shape."""
    reduction: Literal["sum", "max"] | None = None
    timing: Literal["bandwidth", "overhead", "first"] = "bandwidth"

    @property
    def margins(self) -> Shape:
        """`halo`, with zeros where the workload has none."""
        return self.halo or (0,) * len(self.shape)

    @property
    def interior(self) -> Shape:
        """The shape of the formula's value."""
        return tuple(n - 2 * h for n, h in zip(self.shape, self.margins, strict=True))

    @property
    def output_shape(self) -> Shape:
        """The shape of the array that is written."""
        return self.shape if self.keeps_halo else self.interior

    @property
    def written(self) -> tuple[slice, ...]:
        """The part of that array that is written."""
        return tuple(slice(h, -h) if self.keeps_halo else slice(None) for h in self.margins)

    @property
    def bytes(self) -> int:
        """Each input read once and the output written once, interior points only."""
        arrays = self.inputs + (self.reduction is None)
        return arrays * math.prod(self.interior) * {"float32": 4, "float64": 8}[self.dtype]

    def evaluate(self, library: Any, *inputs: Array) -> Array:
        """The workload in `library`: `numpy`, `torch`, `jax.numpy` or `cupy`."""
        return self.reduce(library, self.formula(*self.views(*inputs)))

    def reduce(self, library: Any, values: Array) -> Array:
        """The reduction of `values`, if the workload has one."""
        return getattr(library, self.reduction)(values) if self.reduction else values


def shifted(array: Array, halo: Shape, axis: int = 0, by: int = 0) -> Array:
    """The interior of `array`, moved `by` points along `axis`."""
    moves = (by if a == axis else 0 for a in range(len(halo)))
    parts = zip(array.shape, halo, moves, strict=True)
    return array[tuple(slice(h + move, n - h + move) for n, h, move in parts)]


def star(array: Array, radius: int) -> list[Array]:
    """The centre of a 3-D stencil, then the six neighbours at each distance."""
    halo = (radius,) * 3
    moves = [(a, side * d) for d in range(1, radius + 1) for a in range(3) for side in (-1, 1)]
    return [shifted(array, halo, axis, by) for axis, by in [(0, 0), *moves]]


def total(terms: Sequence[Array]) -> Array:
    """A sum that does not start by adding zero, which costs an eager library a pass."""
    result = terms[0]
    for term in terms[1:]:
        result = result + term
    return result


def whole(*arrays: Array) -> Sequence[Array]:
    """The inputs themselves."""
    return arrays


def derivative(name: str, n: int, axis: int) -> Workload:
    """The fourth-order first derivative along `axis`."""
    halo = (2, 0) if axis == 0 else (0, 2)
    scale = n / (12.0 * 8.0)

    def views(z: Array) -> Sequence[Array]:
        if axis == 0:
            return z[:-4], z[1:-3], z[3:-1], z[4:]
        return z[:, :-4], z[:, 1:-3], z[:, 3:-1], z[:, 4:]

    def formula(back2: Array, back: Array, ahead: Array, ahead2: Array) -> Array:
        return (8.0 * (ahead - back) - (ahead2 - back2)) * scale

    return Workload(name, (n + 2 * halo[0], n + 2 * halo[1]), views, formula, halo=halo)


def heat(centre: Array, *neighbours: Array) -> Array:
    """One explicit step of the heat equation."""
    return centre + 0.1 * (total(neighbours) - 6.0 * centre)


def laplacian(p: Array, *neighbours: Array) -> Array:
    """The eighth-order Laplacian of a `star` of radius 4."""
    result = (3 * -205 / 72) * p
    for ring, weight in enumerate((8 / 5, -1 / 5, 8 / 315, -1 / 560)):
        result = result + weight * total(neighbours[6 * ring : 6 * ring + 6])
    return result


def wave(previous: Array, c2: Array, p: Array, *neighbours: Array) -> Array:
    """One leapfrog step of the wave equation, eighth order in space."""
    curvature = laplacian(p, *neighbours)
    return 2.0 * p - previous + c2 * curvature


def wave_views(p: Array, previous: Array, c2: Array) -> Sequence[Array]:
    """The operands of `wave`."""
    return [shifted(previous, (4, 4, 4)), shifted(c2, (4, 4, 4)), *star(p, 4)]


def squared_difference(a: Array, b: Array) -> Array:
    """(a - b) squared."""
    difference = a - b
    return difference * difference


def workloads(shrink: int = 1) -> dict[str, Workload]:
    """All workloads by id, with their axes `shrink` times shorter than the published ones."""
    square, cube = 8192 // shrink, 512 // shrink

    def stencil(name: str, radius: int, views: Any, formula: Any, inputs: int) -> Workload:
        shape = (cube + 2 * radius,) * 3
        return Workload(name, shape, views, formula, inputs, halo=(radius,) * 3, keeps_halo=True)

    heat_step = stencil("W2a", 1, lambda t: star(t, 1), heat, 1)
    wave_step = stencil("W3a", 4, wave_views, wave, 3)
    listed = [
        derivative("W1a", square, axis=1),
        derivative("W1b", square, axis=0),
        heat_step,
        replace(heat_step, id="W2b", dtype="float32"),
        wave_step,
        replace(wave_step, id="W3b", dtype="float32"),
        Workload("W4a", (2**28 // shrink**3,), whole, lambda x: x, reduction="sum"),
        Workload("W4b", (square, square), whole, squared_difference, 2, reduction="sum"),
        # The square root is monotonic, so the host takes it of the maximum alone.
        Workload(
            "W4c",
            (cube // 2 + 6,) * 3,
            lambda *components: [shifted(c, (3, 3, 3)) for c in components],
            lambda x, y, z: x * x + y * y + z * z,
            inputs=3,
            halo=(3, 3, 3),
            reduction="max",
        ),
        replace(derivative("W5", 64, axis=1), timing="overhead"),
        Workload("W6", (square, square), lambda a: [a.T], lambda a: a),
        replace(heat_step, id="W8", timing="first"),
    ]
    return {workload.id: workload for workload in listed}


def transforms(shrink: int = 1) -> dict[str, Workload]:
    """The cubes whose real Fourier transform is taken, by id."""
    cubes = {f"F1/{side}": (side // shrink,) * 3 for side in (512, 384, 500)}
    return {name: Workload(name, shape, whole, whole) for name, shape in cubes.items()}


def problems(shrink: int = 1) -> dict[str, Workload]:
    """The right-hand sides of Poisson's equation, in cubes of cells of width 1, by id."""
    cubes = {"E1": 512, "E2": 512, "E3/256": 256}
    return {name: Workload(name, (n // shrink,) * 3, whole, whole) for name, n in cubes.items()}
