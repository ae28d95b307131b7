"""Runs workloads on one peer and prints a line of JSON for each. `run.py` starts it."""

import argparse
import importlib
import json
import sys
import traceback

from gradients import gradients
from measure import (
    Peer,
    Row,
    make_inputs,
    measure,
    measure_gradient,
    measure_poisson,
    measure_solver,
    measure_transform,
)
from solvers import solvers
from workloads import problems, transforms, workloads


def main() -> int:
    """Goes on after a failed workload, so that the others' results are not lost."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("ids", nargs="+")
    parser.add_argument("--shrink", type=int, default=1)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--compile-only", action="store_true")
    args = parser.parse_args()

    peer: Peer = importlib.import_module(f"with_{args.peer}").Library(args.cpu)

    def report(row: Row | None) -> None:
        if row:
            print(json.dumps({"peer": args.peer, "library": peer.describe(), **row}), flush=True)

    failed = False
    for name in args.ids:
        solver, transform = solvers(args.shrink).get(name), transforms(args.shrink).get(name)
        problem, gradient = problems(args.shrink).get(name), gradients(args.shrink).get(name)
        if solver or transform or problem or gradient:
            try:
                if solver:
                    report(measure_solver(peer, solver, args.compile_only))
                elif transform and not args.compile_only:
                    report(measure_transform(peer, transform))
                elif problem and not args.compile_only:
                    report(measure_poisson(peer, problem))
                elif gradient and not args.compile_only:
                    row = measure_gradient(peer, gradient)
                    failed |= bool(row and row["failed_variants"])
                    report(row)
            except Exception:
                print(f"{name}: {traceback.format_exc()}", file=sys.stderr)
                failed = True
            continue
        workload = workloads(args.shrink)[name]
        if args.compile_only:
            inputs = make_inputs(peer, workload)
            for variant in peer.variants(workload):
                peer.prepare(workload, variant, inputs)()
            continue
        row = measure(peer, workload)
        failed |= not row or bool(row["failed_variants"])
        report(row)
    return failed


if __name__ == "__main__":
    sys.exit(main())
