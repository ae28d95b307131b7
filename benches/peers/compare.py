"""Prints the peers' times beside Ferrogrid's, from the JSON of two runs on one machine."""

import argparse
import json
from pathlib import Path


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-4 else ("us", 1e6)
    return f"{seconds * scale:.3f} {unit}"


def main() -> None:
    """Prints a Markdown table with a row for each workload that both runs have."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ferrogrid", type=Path, help="from `cargo bench -- --json FILE`")
    parser.add_argument("peers", type=Path, help="from `run.py --json FILE`")
    args = parser.parse_args()

    ours = {row["id"]: row["seconds"] for row in json.loads(args.ferrogrid.read_text())["rows"]}
    rows = json.loads(args.peers.read_text())
    theirs = {(row["peer"], row["id"]): row["seconds"] for row in rows}
    libraries = {row["peer"]: row["library"] for row in rows}

    def cell(peer: str, name: str) -> str:
        seconds = theirs.get((peer, name))
        return f"{duration(seconds)}, {seconds / ours[name]:.2f}x" if seconds else "no result"

    table = [["Id", "Ferrogrid", *libraries]]
    for name in ours:
        if any((peer, name) in theirs for peer in libraries):
            table.append([name, duration(ours[name]), *(cell(peer, name) for peer in libraries)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    for line in table:
        print("|", " | ".join(map(str.rjust, line, widths)), "|")
    print("\nEach peer's time, and its ratio to ours: above 1, Ferrogrid is ahead.")
    print(*libraries.values(), sep="\n")


if __name__ == "__main__":
    main()
