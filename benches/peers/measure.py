"""Checks and times one peer's ways of running a workload."""

import statistics
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypedDict

import numpy as np

from gradients import reference
from solvers import Solver, State
from workloads import Array, Workload

Step = Callable[[], Array]
"""Queues the workload once. Gives the whole output array, or a reduction's value on the host."""


Stepper = Callable[[State], State]
"""Queues some steps of a solver's changing arrays, which it may overwrite."""


Gradient = Callable[[Array, Array], tuple[Array, Array]]
"""Queues G1 for `c2` and the wave at rest, on the device or host. Gives the sum and gradient."""


class Clock(NamedTuple):
    """A library's timing events."""

    record: Callable[[], Any]
    milliseconds: Callable[[Any, Any], float]


class Peer(Protocol):
    """A library under comparison."""

    def describe(self) -> str:
        """Its version and device."""

    def random(self, workload: Workload | Solver, seed: int) -> Array:
        """One input, uniform in [0, 1)."""

    def variants(self, workload: Workload) -> Sequence[str]:
        """The ways that its users would try. The fastest counts."""

    def prepare(self, workload: Workload, variant: str, inputs: Sequence[Array]) -> Step:
        """Allocates the output. The first call of the step compiles."""

    def solver_variants(self) -> Sequence[str]:
        """Its ways to step a solver, if it has any. The fastest counts."""

    def stepper(self, solver: Solver, variant: str, steps: int, constants: State) -> Stepper:
        """One of them, for that many steps a call."""

    def rfftn(self, array: Array) -> Array:
        """The real Fourier transform along all axes."""

    def poisson(self, name: str, source: Array) -> Step | None:
        """Its way to solve that problem for a source of mean 0, if it has one."""

    def gradient_variants(self) -> Sequence[str]:
        """Its ways to take G1's gradient, if it has any. The fastest counts."""

    def gradient(self, variant: str, workload: Workload) -> Gradient:
        """Compiles one of them. It raises `MemoryError` if that holds more than G1 allows."""

    def wait(self, result: Array) -> None:
        """Waits until `result` has been computed."""

    def clock(self) -> Clock | None:
        """Its timing events, if it has them."""

    def to_host(self, array: Array) -> Array:
        """A NumPy copy."""


class Row(TypedDict):
    """One workload's result."""

    id: str
    variant: str
    seconds: float
    gigabytes_per_second: float
    all_variants: dict[str, float]
    failed_variants: list[str]


WINDOW = 12
"""The side of the corners that are checked."""


def checker(peer: Peer, workload: Workload, inputs: Sequence[Array]) -> Callable[[Array], None]:
    """Compares with NumPy in f64: a whole reduction, or the first and last corner of an array."""

    def expected(arrays: Sequence[Array]) -> Array:
        return workload.evaluate(np, *(np.asarray(peer.to_host(a), np.float64) for a in arrays))

    if workload.reduction:
        value = expected(inputs)
        return lambda found: np.testing.assert_allclose(found, value, rtol=1e-9)

    def corner(array: Array, margins: Sequence[int], last: bool) -> Array:
        sides = (WINDOW + 2 * margin for margin in margins)
        return array[tuple(slice(-side, None) if last else slice(side) for side in sides)]

    tolerance = 1e-4 if workload.dtype == "float32" else 1e-11
    output_margins = [margin * workload.keeps_halo for margin in workload.margins]

    def check(found: Array) -> None:
        for last in (False, True):
            np.testing.assert_allclose(
                peer.to_host(corner(found, output_margins, last))[workload.written],
                expected([corner(array, workload.margins, last) for array in inputs]),
                rtol=tolerance,
                atol=tolerance,
            )

    return check


def time_batch(peer: Peer, step: Step, calls: int) -> float:
    """Seconds a call, of `calls` in a row."""
    start = time.perf_counter()
    for _ in range(calls):
        result = step()
    if not isinstance(result, float):
        peer.wait(result)
    return (time.perf_counter() - start) / calls


def time_between_events(peer: Peer, clock: Clock, step: Step) -> float:
    """The median of 31 runs in a queue, which is how Ferrogrid is timed."""
    events = []
    for _ in range(32):
        result = step()
        events.append(clock.record())
    peer.wait(result)
    return statistics.median(clock.milliseconds(*pair) for pair in pairwise(events)) / 1e3


def time_warm(peer: Peer, workload: Workload, step: Step) -> float:
    """The median time of a step that has been compiled."""
    estimate = time_batch(peer, step, 3)
    if workload.timing == "overhead":
        return time_batch(peer, step, 10_000)
    if workload.reduction:
        return statistics.median(time_batch(peer, step, 1) for _ in range(21))
    if clock := peer.clock():
        return time_between_events(peer, clock, step)
    # JAX has no events. In a batch of 30 ms the queue hides the launches, and the wait is 0.1%.
    calls = max(1, round(0.03 / estimate))
    return statistics.median(time_batch(peer, step, calls) for _ in range(5))


def make_inputs(peer: Peer, workload: Workload) -> list[Array]:
    """Distinct random inputs, ready on the device."""
    inputs = [peer.random(workload, seed) for seed in range(workload.inputs)]
    for array in inputs:
        peer.wait(array)
    return inputs


def measure(peer: Peer, workload: Workload) -> Row | None:
    """The fastest of the variants that give the right result, if any does."""
    inputs = make_inputs(peer, workload)
    check = checker(peer, workload, inputs)
    cold = workload.timing == "first"
    times, failed = {}, []
    # A second variant would find the compiler warm, so a cold start has only the default.
    for variant in peer.variants(workload)[: 1 if cold else None]:
        try:
            step = peer.prepare(workload, variant, inputs)
            first = time_batch(peer, step, 1)
            check(step())
            times[variant] = first if cold else time_warm(peer, workload, step)
        except Exception:
            print(f"{workload.id}, {variant}: {traceback.format_exc()}", file=sys.stderr)
            failed.append(variant)
    if not times:
        return None
    return fastest(workload, times, failed)


def fastest(workload: Workload | Solver, times: dict[str, float], failed: list[str]) -> Row:
    """The row of the variant that took the least of `times`."""
    best = min(times, key=times.__getitem__)
    return Row(
        id=workload.id,
        variant=best,
        seconds=times[best],
        gigabytes_per_second=workload.bytes / times[best] / 1e9,
        all_variants=times,
        failed_variants=failed,
    )


def measure_transform(peer: Peer, workload: Workload) -> Row:
    """The time of a real Fourier transform. A wrong coefficient raises an error."""
    (values,) = make_inputs(peer, workload)
    side, index, wanted = workload.shape[0], (7, 5, 3), peer.to_host(values)
    for k in reversed(index):
        angles = -2 * np.pi * k * np.arange(side) / side
        wanted = wanted @ np.cos(angles) + 1j * (wanted @ np.sin(angles))
    np.testing.assert_allclose(peer.to_host(peer.rfftn(values)[index]), wanted, rtol=1e-8)
    seconds = time_warm(peer, workload, lambda: peer.rfftn(values))
    return Row(
        id=workload.id,
        variant="rfftn",
        seconds=seconds,
        gigabytes_per_second=3 * workload.bytes / seconds / 1e9,
        all_variants={},
        failed_variants=[],
    )


def measure_poisson(peer: Peer, workload: Workload) -> Row | None:
    """The wall time of a solve, if the peer has one. A wrong solution raises an error."""
    (values,) = make_inputs(peer, workload)
    source = values - values.mean()
    if not (solve := peer.poisson(workload.id, source)):
        return None
    # In a corner, every coefficient is 1.
    side = min(WINDOW, workload.shape[0] // 4)
    u, f = (peer.to_host(array[:side, :side, :side]) for array in (solve(), source))
    outflow = sum(2 * u - np.roll(u, 1, axis) - np.roll(u, -1, axis) for axis in range(3))
    np.testing.assert_allclose((outflow - f)[1:-1, 1:-1, 1:-1], 0, atol=1e-6)
    seconds = statistics.median(time_batch(peer, solve, 1) for _ in range(5))
    return Row(
        id=workload.id,
        variant="solve",
        seconds=seconds,
        gigabytes_per_second=workload.bytes / seconds / 1e9,
        all_variants={},
        failed_variants=[],
    )


def measure_gradient(peer: Peer, workload: Workload) -> Row | None:
    """The wall time of a whole gradient, in the fastest variant that gives the right result."""
    if not (variants := peer.gradient_variants()):
        return None
    noise, start = make_inputs(peer, workload)
    inputs = 0.05 + 0.05 * noise, start

    # Copies of a small cube have copies of its gradient, so NumPy can check the code that is timed.
    side = min(16, workload.shape[0])
    copies = (workload.shape[0] // side,) * 3
    small = [peer.to_host(array[:side, :side, :side]) for array in inputs]
    value, slopes = reference(*(np.asarray(array, np.float64) for array in small))
    tiled, wanted = [np.tile(array, copies) for array in small], np.tile(slopes, copies)

    def check_and_time(gradient: Gradient) -> float:
        found_value, found = map(peer.to_host, gradient(*tiled))
        # In f32 the weights do not sum to zero, so the mean drifts with the square of the steps.
        np.testing.assert_allclose(found_value, value * np.prod(copies), rtol=1e-2)
        np.testing.assert_array_less(abs(found - wanted).max(), 1e-2 * abs(slopes).max())
        return statistics.median(
            time_batch(peer, lambda: gradient(*inputs)[1], 1) for _ in range(3)
        )

    times, failed = {}, []
    for variant in variants:
        try:
            times[variant] = check_and_time(peer.gradient(variant, workload))
        except MemoryError as error:
            print(f"{workload.id}, {variant}, does not count: {error}", file=sys.stderr)
        except Exception:
            print(f"{workload.id}, {variant}: {traceback.format_exc()}", file=sys.stderr)
            failed.append(variant)
    if not times:
        raise RuntimeError("no variant gave a result")
    return fastest(workload, times, failed)


def measure_solver(peer: Peer, solver: Solver, compile_only: bool = False) -> Row | None:
    """The wall time of a step, if the peer has a way to take it. A wrong result raises an error."""
    steps = 0 if compile_only else 48 if solver.side > 64 else 1920
    times = {
        variant: seconds
        for variant in peer.solver_variants()
        if (seconds := time_solver(peer, solver, variant, steps))
    }
    return fastest(solver, times, []) if times else None


def time_solver(peer: Peer, solver: Solver, variant: str, steps: int) -> float | None:
    """Checks one step, and then times calls of so many steps, if there are any."""
    arrays = [
        least + width * peer.random(solver, seed)
        for seed, (least, width) in enumerate(solver.ranges)
    ]
    state, constants = arrays[: solver.changing], arrays[solver.changing :]

    # A corner rolls round by itself, so only its middle is right.
    corner, middle = (slice(20),) * 3, (slice(6, -6),) * 3
    expected = solver.step(np, *(np.array(peer.to_host(a[corner]), np.float64) for a in arrays))
    del arrays
    tolerance = 1e-4 if solver.dtype == "float32" else 1e-11
    stepped = peer.stepper(solver, variant, 1, constants)(state)
    for found, wanted in zip(stepped, expected, strict=True):
        values = peer.to_host(found[corner])[middle]
        np.testing.assert_allclose(values, wanted[middle], rtol=tolerance, atol=tolerance)
    if not steps:
        return None
    many = peer.stepper(solver, variant, steps, constants)

    def call() -> Array:
        nonlocal stepped
        stepped = many(stepped)
        return stepped[0]

    return statistics.median([time_batch(peer, call, 1) / steps for _ in range(4)][1:])
