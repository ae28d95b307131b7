"""PyTorch, through `torch.compile`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch._inductor.config

from measure import Clock, Gradient, Step, Stepper
from solvers import Solver, State
from workloads import Array, Workload


class Library:
    """See `measure.Peer`."""

    def __init__(self, cpu: bool) -> None:
        self.device = torch.device("cpu" if cpu else "cuda")
        self.compiled: Any = None
        # Kernels are compiled ahead by processes that share the GPU. Their choices of launch
        # shape would be noise, so the timed process keeps the binaries but tunes afresh.
        torch._inductor.config.autotune_local_cache = False

    def describe(self) -> str:
        name = "CPU" if self.device.type == "cpu" else torch.cuda.get_device_name()
        return f"PyTorch {torch.__version__} on {name}"

    def random(self, workload: Workload | Solver, seed: int) -> Array:
        torch.manual_seed(seed)
        return torch.rand(workload.shape, dtype=getattr(torch, workload.dtype), device=self.device)

    def variants(self, workload: Workload) -> Sequence[str]:
        # CUDA graphs gain nothing on one kernel, and copy the inputs first.
        return ["default", "max-autotune-no-cudagraphs"]

    def prepare(self, workload: Workload, variant: str, inputs: Sequence[Array]) -> Step:
        def reduce(*arrays: Array) -> Array:
            return workload.evaluate(torch, *arrays)

        def assign(target: Array, *arrays: Array) -> None:
            target.copy_(workload.evaluate(torch, *arrays))

        torch.compiler.reset()
        function = reduce if workload.reduction else assign
        compiled: Array = torch.compile(function, mode=variant, fullgraph=True, dynamic=False)
        if workload.reduction:
            return lambda: compiled(*inputs).item()

        output = inputs[0].new_zeros(workload.output_shape)
        # Sliced outside: assigning to a slice inside would rewrite the whole array.
        target = output[workload.written]
        self.wait(output)

        def step() -> Array:
            compiled(target, *inputs)
            return output

        return step

    def solver_variants(self) -> Sequence[str]:
        return ["default"]

    def stepper(self, solver: Solver, variant: str, steps: int, constants: State) -> Stepper:
        if steps == 1:
            torch.compiler.reset()
            self.compiled = torch.compile(
                partial(solver.step, torch), fullgraph=True, dynamic=False
            )
        compiled = self.compiled

        def loop(state: State) -> State:
            for _ in range(steps):
                state = compiled(*state, *constants)
            return state

        if solver.side > 64 or steps == 1 or self.device.type == "cpu":
            return loop

        # A small step is shorter than its launch, so the whole loop is a CUDA graph.
        graph, held = torch.cuda.CUDAGraph(), list[Array]()

        def replay(state: State) -> State:
            if not held:
                held.extend(state)
                with torch.cuda.graph(graph):
                    for target, result in zip(held, loop(held), strict=True):
                        target.copy_(result)
            graph.replay()
            return held

        return replay

    def rfftn(self, array: Array) -> Array:
        return torch.fft.rfftn(array)

    def poisson(self, name: str, source: Array) -> Step | None:
        """Conjugate gradients with Jacobi's preconditioner, to 1e-8."""
        if not name.startswith("E3"):
            return None
        n = source.shape[0]
        faces = torch.arange(n, dtype=source.dtype, device=self.device) / n - 0.5

        def conductivity(axis: int) -> Array:
            """That of the face below each cell, and 0 at the wall."""
            x, y, z = (faces + (other != axis) * 0.5 / n for other in range(3))
            beta = 1 + 999 * (x[:, None, None] ** 2 + y[:, None] ** 2 + z**2 < 0.0625).double()
            beta.select(axis, 0).zero_()
            return beta

        betas = [conductivity(axis) for axis in range(3)]
        inverse = 1 / sum(beta + beta.roll(-1, axis) for axis, beta in enumerate(betas))

        def iterate(u: Array, r: Array, p: Array, energy: Array) -> tuple[Array, ...]:
            fluxes = (beta * (p - p.roll(1, axis)) for axis, beta in enumerate(betas))
            image: Array = sum(flux - flux.roll(-1, axis) for axis, flux in enumerate(fluxes))
            length = energy / (p * image).sum()
            r = r - length * image
            new = (r * r * inverse).sum()
            return u + length * p, r, r * inverse + new / energy * p, new

        torch.compiler.reset()
        compiled = torch.compile(iterate, fullgraph=True, dynamic=False)

        def solve() -> Array:
            first = source * inverse
            state: Any = (torch.zeros_like(source), source, first, (source * first).sum())
            while state[1].norm() > 1e-8 * source.norm():
                for _ in range(25):
                    state = compiled(*state)
            return state[0]

        return solve

    def gradient_variants(self) -> Sequence[str]:
        return []

    def gradient(self, variant: str, workload: Workload) -> Gradient:
        raise NotImplementedError

    def wait(self, result: Array) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()

    def clock(self) -> Clock | None:
        def record() -> Any:
            return torch.cuda.current_stream().record_event(torch.cuda.Event(enable_timing=True))

        return Clock(record, torch.cuda.Event.elapsed_time) if self.device.type == "cuda" else None

    def to_host(self, array: Array) -> Array:
        return array.cpu().numpy()
