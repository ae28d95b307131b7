"""JAX, through `jax.jit`."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from gradients import BLOCK_STEPS, BLOCKS, MEMORY, rolled_laplacian
from measure import Clock, Gradient, Step, Stepper
from solvers import Solver, State, Store
from workloads import Array, Workload, laplacian, star

Stencil = Callable[[Array], Array]


def padded_laplacian(u: Array, stored: bool = False) -> Array:
    """From slices of a wrapped copy, which XLA may fuse away unless it is `stored`."""
    padded = jnp.pad(u, 4, mode="wrap")
    return laplacian(*star(jax.lax.optimization_barrier(padded) if stored else padded, 4))


def stored_once() -> Store:
    """Keeps XLA from computing a shifted value again for each of its neighbours."""
    # Each value is kept beside its copy, so that no other can take its id.
    known: dict[int, tuple[Array, Array]] = {}

    def store(value: Array) -> Array:
        if id(value) not in known:
            known[id(value)] = value, jax.lax.optimization_barrier(value)
        return known[id(value)][1]

    return store


def symmetric(stencil: Stencil) -> Stencil:
    """Tells JAX that `stencil` is its own transpose, or it would pad and add up each slice."""
    declared = jax.custom_vjp(lambda u: stencil(u))
    declared.defvjp(lambda u: (stencil(u), None), lambda _, adjoint: (stencil(adjoint),))
    result: Stencil = declared
    return result


ROLLED = partial(rolled_laplacian, jnp)
GRADIENTS: dict[str, tuple[Stencil, int]] = {
    "roll": (ROLLED, 1),
    "symmetric roll, unroll 2": (symmetric(ROLLED), 2),
    "symmetric pad, unroll 2": (symmetric(padded_laplacian), 2),
    "symmetric pad, unroll 4": (symmetric(padded_laplacian), 4),
    "symmetric stored pad, unroll 2": (symmetric(partial(padded_laplacian, stored=True)), 2),
}
"""G1's Laplacian, and the steps in a loop's body. With one, swapping the levels copies them."""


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

    def solver_variants(self) -> Sequence[str]:
        return ["fused", "stored"]

    def stepper(self, solver: Solver, variant: str, steps: int, constants: State) -> Stepper:
        # A loop's body of one step would copy the state, and a small step is shorter than a turn.
        unroll = min(steps, 2 if solver.side > 64 else 8)

        def body(constants: State, _: int, state: State) -> State:
            store = stored_once() if variant == "stored" else lambda value: value
            new = solver.step(jnp, *state, *constants, store=store)
            result: State = jax.lax.optimization_barrier(new)
            return result

        def loop(state: State, constants: State) -> State:
            step = partial(body, constants)
            result: State = jax.lax.fori_loop(0, steps, step, tuple(state), unroll=unroll)
            return result

        compiled = jax.jit(loop, donate_argnums=0)
        return lambda state: compiled(state, constants)

    def rfftn(self, array: Array) -> Array:
        return jnp.fft.rfftn(array)

    def poisson(self, name: str, source: Array) -> Step | None:
        # Its transforms are cuFFT's, as CuPy's are.
        return None

    def gradient_variants(self) -> Sequence[str]:
        return list(GRADIENTS)

    def gradient(self, variant: str, workload: Workload) -> Gradient:
        stencil, unroll = GRADIENTS[variant]

        def squares(c2: Array, start: Array) -> Array:
            def step(state: State, _: None) -> tuple[State, None]:
                before, now = state
                after = 2.0 * now - before + c2 * stencil(now)
                # Fusing unrolled steps would compute each value again for each of its neighbours.
                return (now, jax.lax.optimization_barrier(after) if unroll > 1 else after), None

            def block(state: State, _: None) -> tuple[State, None]:
                return jax.lax.scan(step, state, length=BLOCK_STEPS, unroll=unroll)[0], None

            recomputed = jax.checkpoint(block, prevent_cse=False)
            (_, now), _ = jax.lax.scan(recomputed, (start, start), length=BLOCKS)
            return jnp.sum(now * now)

        cube = jax.ShapeDtypeStruct(workload.shape, workload.dtype)
        compiled = jax.jit(jax.value_and_grad(squares)).lower(cube, cube).compile()
        memory = compiled.memory_analysis()
        held = memory.argument_size_in_bytes + memory.output_size_in_bytes
        arrays = (held + memory.temp_size_in_bytes) / (cube.size * cube.dtype.itemsize)
        # XLA stores more temporaries on the CPU, which is only for trying this script.
        if arrays > MEMORY and jax.default_backend() != "cpu":
            raise MemoryError(f"it holds {arrays:.1f} arrays, and {MEMORY} are allowed")
        result: Gradient = compiled
        return result

    def wait(self, result: Array) -> None:
        result.block_until_ready()

    def clock(self) -> Clock | None:
        return None

    def to_host(self, array: Array) -> Array:
        return np.asarray(array)
