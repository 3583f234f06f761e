"""Times get_instances on a catalogue of 50,000 instances, of which a query keeps 5,000."""

import itertools
import statistics
import time
import timeit
from dataclasses import dataclass
from typing import Any

import ckreg
from ckreg import factory
from ckreg.plugin import Device, Instance, Params, PlainGemm, PythonKernel

DTYPES, LAYOUTS, ROWS = ("f16", "bf16", "f32", "f64", "c64"), ("RCR", "RRR"), 5000


@dataclass(frozen=True)
class Row(Params):
    block_m: int
    block_n: int
    stages: int


class Idle(PlainGemm[Row]):
    def kernel(self) -> PythonKernel:
        return PythonKernel(print)

    def cost(self, signature: object, device: Device) -> float:
        return 1


class Crowd:
    """Makes its instances beforehand, so that its own time is left out. No two share a row."""

    def __init__(self) -> None:
        self.instances = [
            Idle("gemm", "crowd", "gfx942", (dtype,) * 3, layout, Row(row // 50, row % 50, 2))
            for row, dtype, layout in itertools.product(range(ROWS), DTYPES, LAYOUTS)
        ]

    @ckreg.hookimpl
    def ckreg_instances(self) -> list[Idle]:
        return self.instances


def query() -> list[Instance[Any]]:
    return factory.get_instances("gemm", arch="gfx942", dtype="f16", layout="RCR", backend="crowd")


def seconds(statement: str, number: int) -> float:
    """Of this thread's processor time, for one run."""
    total = timeit.timeit(statement, timer=time.thread_time, number=number, globals=globals())
    return total / number


def main() -> None:
    factory.get_instances("gemm", arch="gfx942")  # the built-in plugins' own time
    runs = []
    for _ in range(9):
        with ckreg.register(crowd := Crowd(), "crowd"):
            first = seconds("query()", 1)
            runs.append((first, seconds("kept = query()", 1000), seconds("query().pop()", 100)))
            found = len(query())
    first, repeated, changed = map(statistics.median, zip(*runs, strict=True))
    print(f"{len(crowd.instances)} instances, {found} results; medians of {len(runs)} runs")
    print(f"first query                    {first * 1e3:5.1f} ms")
    print(f"repeated                       {repeated * 1e6:5.1f} us")
    print(f"repeated, each result changed  {changed * 1e6:5.1f} us")


if __name__ == "__main__":
    main()
