"""CuPy, with plain slices and through `cupy.fuse`. Kernels written in CUDA C are not compared."""

from collections.abc import Sequence

import cupy
import cupyx.scipy.fft

from measure import Clock, Gradient, Step, Stepper
from solvers import Solver, State
from workloads import Array, Workload


class Library:
    """See `measure.Peer`."""

    def __init__(self, cpu: bool) -> None:
        if cpu:
            raise SystemExit("CuPy has no CPU back end: choose --peers torch jax")

    def describe(self) -> str:
        name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        return f"CuPy {cupy.__version__} on {name}"

    def random(self, workload: Workload | Solver, seed: int) -> Array:
        return cupy.random.default_rng(seed).random(workload.shape, dtype=workload.dtype)

    def variants(self, workload: Workload) -> Sequence[str]:
        if not workload.reduction:
            return ["fused", "slices"]
        # A reduction of its own goes through CUB, which can repay the temporary.
        return ["slices", "fused", "fused, then reduced"] if workload.inputs > 1 else ["slices"]

    def prepare(self, workload: Workload, variant: str, inputs: Sequence[Array]) -> Step:
        def reduce(*views: Array) -> Array:
            return workload.reduce(cupy, workload.formula(*views))

        def assign(target: Array, *views: Array) -> None:
            target[...] = workload.formula(*views)

        if variant == "fused, then reduced":
            formula = cupy.fuse(kernel_name="formula")(workload.formula)
            return lambda: float(workload.reduce(cupy, formula(*workload.views(*inputs))))

        function: Array = reduce if workload.reduction else assign
        if variant == "fused":
            function = cupy.fuse(kernel_name="workload")(function)
        if workload.reduction:
            return lambda: float(function(*workload.views(*inputs)))

        output = cupy.zeros(workload.output_shape, workload.dtype)
        target = output[workload.written]
        self.wait(output)

        def step() -> Array:
            function(target, *workload.views(*inputs))
            return output

        return step

    def solver_variants(self) -> Sequence[str]:
        # Each `roll` would be a pass of its own.
        return []

    def stepper(self, solver: Solver, variant: str, steps: int, constants: State) -> Stepper:
        raise NotImplementedError

    def rfftn(self, array: Array) -> Array:
        return cupy.fft.rfftn(array)

    def poisson(self, name: str, source: Array) -> Step | None:
        if name not in ("E1", "E2"):
            return None
        n, is_periodic = source.shape[0], name == "E1"
        line = (2 * cupy.sin(cupy.pi * cupy.arange(n) / (n if is_periodic else 2 * n))) ** 2
        last = line[: n // 2 + 1] if is_periodic else line
        inverse = 1 / (line[:, None, None] + line[:, None] + last)
        inverse[0, 0, 0] = 0

        def solve() -> Array:
            modes = cupy.fft.rfftn(source) if is_periodic else cupyx.scipy.fft.dctn(source)
            modes *= inverse
            back = cupyx.scipy.fft.irfftn if is_periodic else cupyx.scipy.fft.idctn
            return back(modes, s=source.shape, overwrite_x=True)

        return solve

    def gradient_variants(self) -> Sequence[str]:
        return []

    def gradient(self, variant: str, workload: Workload) -> Gradient:
        raise NotImplementedError

    def wait(self, result: Array) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def clock(self) -> Clock | None:
        stream = cupy.cuda.get_current_stream()
        return Clock(lambda: stream.record(cupy.cuda.Event()), cupy.cuda.get_elapsed_time)

    def to_host(self, array: Array) -> Array:
        return cupy.asnumpy(array)
