"""Times C1, the forward operator of Devito's 2-D elastic example, on one thread.

It stands apart from `run.py`, and needs a C compiler and `pip install devito scipy pytest`.
"""

import argparse
import json

import devito
import numpy as np
from examples.seismic.elastic import elastic_setup

NORMS = (19.936811, 0.668916327)
"""Of the receivers of the vertical stress, and of those of the velocity's divergence."""


def main() -> None:
    """Prints a line of JSON. Wrong norms raise an error."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="the fastest counts")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")

    # Plain C has no threads, whatever the environment asks for.
    devito.configuration["language"] = "C"
    devito.configuration["log-level"] = "ERROR"
    # The defaults of the example's `run`, which would build a new operator for each call.
    solver = elastic_setup(
        shape=(50, 50), spacing=(20.0, 20.0), tn=1000.0, space_order=4, nbl=40, dtype=np.float64
    )
    steps = solver.geometry.nt - 1
    times = []
    for _ in range(args.runs):
        stress, divergence, _, _, summary = solver.forward()
        # These timers are inside the generated C, so they leave out Python and the compiler.
        times.append(sum(summary.timings.values()))
    norms = [float(np.linalg.norm(receivers.data)) for receivers in (stress, divergence)]
    np.testing.assert_allclose(norms, NORMS, rtol=1e-6)
    row = {
        "peer": "devito",
        "library": f"Devito {devito.__version__}",
        "id": "C1",
        "milliseconds_per_step": 1e3 * min(times) / steps,
        "steps": steps,
        "norms": norms,
    }
    print(json.dumps(row))


if __name__ == "__main__":
    main()
