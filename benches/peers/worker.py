"""Runs workloads on one peer and prints a line of JSON for each. `run.py` starts it."""

import argparse
import importlib
import json
import sys

from measure import Peer, make_inputs, measure
from workloads import workloads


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
    failed = False
    for workload in map(workloads(args.shrink).__getitem__, args.ids):
        if args.compile_only:
            inputs = make_inputs(peer, workload)
            for variant in peer.variants(workload):
                peer.prepare(workload, variant, inputs)()
            continue
        row = measure(peer, workload)
        failed |= not row or bool(row["failed_variants"])
        if row:
            print(json.dumps({"peer": args.peer, "library": peer.describe(), **row}), flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
