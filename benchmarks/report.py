"""Options, result checks and the table that the benchmarks share."""

import argparse
from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import Any

import numpy as np

from ckreg.testing import Torch, assert_product


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--seed", type=int, help="draw other shapes than workloads.json's")
    options.add_argument("--case", default="", help="only cases whose name holds this text")
    return options


def verify(a: Sequence[Any], b: Sequence[Any], c: Sequence[Any]) -> None:
    """Checks some rows and columns of every group, its edges included."""
    for idx, (left, right, result) in enumerate(zip(a, b, c, strict=True)):
        if 0 not in result.shape:
            rows, cols = (
                np.linspace(0, size - 1, min(size, 24), dtype=int) for size in result.shape
            )
            sampled = left[rows], right[:, cols], result[rows][:, cols]
            assert_product(*map(_to_numpy, sampled), f"group {idx}")


def _to_numpy(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return array
    return Torch("cpu").download(array.flatten().clone()).reshape(array.shape)


def print_row(cells: Mapping[str, object], is_first: bool) -> None:
    """In Markdown. The first row brings the heading with it."""
    if is_first:
        print(f"| {' | '.join(cells)} |\n|{'---|' * len(cells)}")
    print(f"| {' | '.join(map(str, cells.values()))} |", flush=True)


class Table:
    """Prints Markdown, a row at a time. The ratio is the best peer's time over ckreg's."""

    def __init__(self, title: str) -> None:
        print(f"\n{title}\n")
        self.ratios: dict[str, float] = {}

    def add(self, case: str, ours: float, peers: Mapping[str, float], **notes: object) -> None:
        is_first = not self.ratios
        self.ratios[case] = min(peers.values()) / ours
        times = {name: f"{time:.4g}" for name, time in {"ckreg": ours, **peers}.items()}
        print_row({"case": case, **times, "ratio": f"{self.ratios[case]:.2f}", **notes}, is_first)

    def finish(self, without: str | None = None) -> None:
        print(f"\nGeometric mean: {geometric_mean(self.ratios.values()):.2f}")
        if without in self.ratios and len(self.ratios) > 1:
            rest = [ratio for case, ratio in self.ratios.items() if case != without]
            print(f"Without {without}: {geometric_mean(rest):.2f}")
