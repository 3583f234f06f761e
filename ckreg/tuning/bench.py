"""Runs the candidates for one problem on scratch arrays, checks them and times them."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from rich.console import Console
from rich.progress import track

from ckreg import watch
from ckreg.compiler import batch, cache
from ckreg.errors import ArgumentError, ArgumentTypeError, DeviceError
from ckreg.instance import Instance
from ckreg.kernel import CpuKernel, GpuKernel
from ckreg.signature import KBatch
from ckreg.tuning import arrays, expect_any, expect_gemm
from ckreg.tuning.expected import Expected
from ckreg.tuning.job import Job
from ckreg.tuning.operands import Operands
from ckreg.tuning.timing import Clock, Stopwatch, settle

Item = TypeVar("Item")


class Candidate(NamedTuple):
    instance: Instance[Any]
    k_batch: KBatch | None  # None outside the GEMM family

    @property
    def options(self) -> dict[str, object]:
        # A name is quicker to look up than an instance, as no instance at all is.
        split = {"k_batch": self.k_batch} if self.k_batch else {}
        return {"instance": self.instance.name, **split}

    def __str__(self) -> str:
        return self.instance.name + f", k_batch {self.k_batch}" * (self.k_batch not in (None, 1))


class Failed(Exception):
    """A candidate raised, or gave a wrong result."""


class Bench:
    def __init__(self, job: Job, copies: int, flushes: bool, whole: bool) -> None:
        self.job, self.clock = job, Clock(job.place, flushes)
        self.copies = [Operands(job.place, job.example, whole) for _ in range(copies)]
        self.verified = ""  # how
        self._expected: dict[int | None, Expected] = {}
        self._are_fresh = True  # the first copy's inputs

    def run(self, candidate: Candidate, verify: bool = True) -> None:
        """Once, from fresh inputs onto poisoned outputs. Raises Failed."""
        operands = self.copies[0]
        with self._blaming():
            call = operands.call(**candidate.options)
        if verify and not self._are_fresh:
            operands.refill()
        expected = self._expect(candidate.instance) if verify else None
        operands.poison()
        self._are_fresh = self.job.is_gemm  # Others may work in place.
        with self._blaming():
            call()
            if expected:
                expected.check()

    def stopwatch(self, candidate: Candidate, most: int) -> Stopwatch:
        """For a candidate that has run. Raises Failed."""
        with self._blaming():
            calls = [operands.call(**candidate.options) for operands in self.copies]
            for call in calls[1:]:  # which maps the pages of their outputs
                call()
            return self.clock.stopwatch(calls, most)

    def bytes_moved(self) -> float:
        operands, stated = self.copies[0], self.job.example.bytes_moved
        moved = (arrays.size_bytes(each.spec) for each in (*operands.read, *operands.outputs))
        return sum(moved) if stated is None else stated

    def _expect(self, instance: Instance[Any]) -> Expected:
        job, bits = self.job, getattr(instance, "sum_bits", None)
        if bits not in self._expected:
            self._expected[bits] = (
                expect_gemm.expect(job.operation.name, self.copies[0], bits)
                if job.is_gemm
                else expect_any.expect(job.operation, self.copies[0])
            )
            self.verified = self._expected[bits].method
            if not job.place.is_gpu:
                settle()
        return self._expected[bits]

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self._are_fresh = False
            if "MemoryError" in type(error).__name__:
                raise
            # The runtime refused the arguments before it chose, so any other would fail alike.
            if self.job.is_gemm and isinstance(error, ArgumentError | ArgumentTypeError):
                raise
            if not self.job.place.memory.is_usable():
                raise DeviceError(
                    f"The GPU has faulted, so nothing more can run: {error}"
                ) from None
            is_wrong = isinstance(error, AssertionError)
            raise Failed(str(error) if is_wrong else f"{type(error).__name__}: {error}") from error


@contextlib.contextmanager
def opened(
    job: Job, copies: int = 1, flushes: bool = True, whole: bool = False, progress: bool = False
) -> Iterator[Bench]:
    # An instance that does not compile will say so when it runs.
    with contextlib.suppress(Exception):
        instances = (instance for instance, _ in job.ranking.supported)
        needed = batch.unbuilt(batch.jobs_for(instances, job.ranking.signature))
        done = batch.compile_into(cache.user_folder(), needed)
        for _ in shown(done, "Compiling", progress and bool(needed), len(needed)):
            pass
    with watch.paused(), job.place.entered():
        bench = Bench(job, copies, flushes, whole)
        try:
            yield bench
        finally:
            vars(bench).clear()  # The arrays and graphs go now, whoever still holds the bench.
            arrays.forget_pools()


def can_split(instance: Instance[Any]) -> bool:
    kernel = instance.kernel()
    return isinstance(kernel, CpuKernel) or (
        isinstance(kernel, GpuKernel) and kernel.slot_bytes > 0
    )


def shown(
    items: Iterable[Item], doing: str, progress: bool, total: int | None = None
) -> Iterable[Item]:
    """With a bar on a terminal. No thread redraws it, since that would disturb the timing."""
    console = Console(stderr=True) if progress else None
    if not (console and console.is_terminal):
        return items
    count = len(items) if isinstance(items, Sequence) else total
    return track(items, doing, count, auto_refresh=False, console=console, transient=True)
