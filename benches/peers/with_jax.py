"""JAX, through `jax.jit`."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from measure import Clock, Step, Stepper
from solvers import Solver, State
from workloads import Array, Workload


class Library:
    """See `measure.Peer`."""

    def __init__(self, cpu: bool) -> None:
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_platforms", "cpu" if cpu else "cuda")

    def describe(self) -> str:
        return f"JAX {jax.__version__} on {jax.devices()[0].device_kind}"

    def random(self, workload: Workload | Solver, seed: int) -> Array:
        return jax.random.uniform(jax.random.key(seed), workload.shape, workload.dtype)

    def variants(self, workload: Workload) -> Sequence[str]:
        return ["new array"] if workload.reduction else ["new array", "donated"]

    def prepare(self, workload: Workload, variant: str, inputs: Sequence[Array]) -> Step:
        def create(*arrays: Array) -> Array:
            values = workload.evaluate(jnp, *arrays)
            if workload.keeps_halo:
                return jnp.pad(values, [(margin, margin) for margin in workload.margins])
            return values

        def assign(target: Array, *arrays: Array) -> Array:
            return target.at[workload.written].set(workload.evaluate(jnp, *arrays))

        if variant == "new array":
            created = jax.jit(create)
            if workload.reduction:
                return lambda: float(created(*inputs))
            return lambda: created(*inputs)

        assigned = jax.jit(assign, donate_argnums=0, keep_unused=True)
        output = jnp.zeros(workload.output_shape, workload.dtype)

        def step() -> Array:
            nonlocal output
            output = assigned(output, *inputs)
            return output

        return step

    def stepper(self, solver: Solver, steps: int, constants: State) -> Stepper | None:
        def loop(state: State, constants: State) -> State:
            def body(_: int, state: State) -> State:
                return solver.step(jnp, *state, *constants)

            result: State = jax.lax.fori_loop(0, steps, body, tuple(state))
            return result

        compiled = jax.jit(loop, donate_argnums=0)
        return lambda state: compiled(state, constants)

    def rfftn(self, array: Array) -> Array:
        return jnp.fft.rfftn(array)

    def poisson(self, name: str, source: Array) -> Step | None:
        # Its transforms are cuFFT's, as CuPy's are.
        return None

    def wait(self, result: Array) -> None:
        result.block_until_ready()

    def clock(self) -> Clock | None:
        return None

    def to_host(self, array: Array) -> Array:
        return np.asarray(array)
