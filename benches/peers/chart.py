"""Draws the chart of docs/performance.md, from the JSON of two runs on one machine."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

LABELS = {
    "W1a": "derivative\ncontiguous",
    "W1b": "derivative\nstrided",
    "W2a": "7-point\nf64",
    "W2b": "7-point\nf32",
    "W3a": "25-point\nf64",
    "W3b": "25-point\nf32",
    "W4a": "sum",
    "W4b": "sum of\nsquares",
    "W4c": "largest\nlength",
    "W6": "transpose",
}
PEERS = {"torch": "torch.compile", "jax": "JAX", "cupy": "CuPy"}
COLOURS = ["#c8431b", "#33618f", "#79a3cc", "#b9c2cb"]


def main() -> None:
    """Saves bars of each library's share of the copy's bandwidth."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ferrogrid", type=Path, help="from `cargo bench -- --json FILE`")
    parser.add_argument("peers", type=Path, help="from `run.py --json FILE`")
    parser.add_argument("picture", type=Path, help="the file to write")
    args = parser.parse_args()

    table = json.loads(args.ferrogrid.read_text())
    ours = {row["id"]: row for row in table["rows"]}
    theirs = {(row["peer"], row["id"]): row for row in json.loads(args.peers.read_text())}
    series = {"Ferrogrid": [ours[name] for name in LABELS]}
    series |= {title: [theirs[peer, name] for name in LABELS] for peer, title in PEERS.items()}
    floors = [row["seconds"] * row["share_of_copy"] for row in series["Ferrogrid"]]

    figure, axes = plt.subplots(figsize=(10, 3.6), layout="constrained")
    for k, (title, rows) in enumerate(series.items()):
        shares = [100 * floor / row["seconds"] for floor, row in zip(floors, rows, strict=True)]
        places = [group + 0.21 * (k - 1.5) for group in range(len(LABELS))]
        bars = axes.bar(places, shares, 0.2, label=title, color=COLOURS[k])
        axes.bar_label(bars, fmt="%.0f", fontsize=7)
    axes.set_xticks(range(len(LABELS)), [f"{name}\n{text}" for name, text in LABELS.items()])
    axes.set_ylabel("% of a copy's bandwidth")
    axes.set_title(table["device"], loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="upper right", ncols=len(series), frameon=False)
    figure.savefig(args.picture, dpi=110)


if __name__ == "__main__":
    main()
