"""Times Ferrogrid's workloads in torch.compile, JAX and CuPy, and checks their results."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gradients import gradients
from solvers import solvers
from workloads import problems, transforms, workloads

PEERS = ["torch", "jax", "cupy"]
CACHES = ["TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"]


def parse_arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="starts of workload ids, such as W1 or W3b")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--json", type=Path, help="where to write the results")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="compilations at once")
    parser.add_argument("--cpu", action="store_true", help="try this script without a GPU")
    parser.add_argument("--shrink", type=int, default=1, choices=[1, 2, 4, 8, 16, 32])
    args = parser.parse_args()
    known = [*workloads(), *solvers(), *transforms(), *problems(), *gradients()]
    args.ids = [name for name in known if name.startswith(tuple(args.filters or [""]))]
    if not args.ids:
        parser.error(f"no workload matches {args.filters}; the ids are {' '.join(known)}")
    return args


def worker(
    args: argparse.Namespace, words: list[str], cache: str, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Runs `worker.py` with the compilers' caches under `cache`."""
    command = [sys.executable, str(Path(__file__).with_name("worker.py")), *words]
    command += [f"--shrink={args.shrink}", *(["--cpu"] if args.cpu else [])]
    env = os.environ | {name: f"{cache}/{name}" for name in CACHES} | variables
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=False)


def main() -> int:
    """Compiles in parallel, then times with one process on the GPU at a time."""
    args = parse_arguments()
    cold = [
        name for name in args.ids if name in workloads() and workloads()[name].timing == "first"
    ]
    warm = [name for name in args.ids if name not in cold]
    rows: list[dict[str, Any]] = []
    failed = False
    with tempfile.TemporaryDirectory() as cache:

        def compile_ahead(name: str) -> None:
            # Only a head start: whatever fails here fails again, and counts, in the timed run.
            worker(
                args, ["torch", name, "--compile-only"], cache, TORCHINDUCTOR_COMPILE_THREADS="1"
            )

        if "torch" in args.peers:
            with ThreadPoolExecutor(args.jobs) as pool:
                list(pool.map(compile_ahead, warm))

        runs = [([peer, *warm], cache) for peer in args.peers if warm]
        runs += [([peer, name], f"{cache}/{peer}-{name}") for peer in args.peers for name in cold]
        for words, folder in runs:
            finished = worker(args, words, folder)
            failed |= finished.returncode != 0
            for row in (
                json.loads(line) for line in finished.stdout.splitlines() if line[:1] == "{"
            ):
                rows.append(row)
                time = f"{row['seconds'] * 1e3:10.4f} ms"
                print(f"{row['peer']:6}{row['id']:4}{time}  {row['variant']}", flush=True)
            if args.json:
                args.json.write_text(json.dumps(rows, indent=1) + "\n")
    return failed


if __name__ == "__main__":
    sys.exit(main())
