"""Times calls: by the host's clock on the CPU, and as replays of a captured graph on a GPU."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from ckreg.tuning.places import Place, TorchPlace

Calls = Sequence[Callable[[], object]]  # one for each copy of the arrays
# Makes about so many calls, and gives times in microseconds a call.
Stopwatch = Callable[[int], list[float]]

_FLUSH_BYTES = 256 * 2**20  # the last cache of a gfx942, which has the largest
_GRAPH_CALLS = 32  # over which a graph's own launch of about 3 us is spread
_SETTLE_STEPS, _SETTLE_SECONDS = 40, 0.005
_nanoseconds = time.perf_counter_ns


class Clock:
    def __init__(self, place: Place, flushes: bool) -> None:
        """`flushes` empties a GPU's cache before each call."""
        self._gpu = place if place.is_gpu and isinstance(place, TorchPlace) else None
        self._flushes = flushes
        if self._gpu:
            torch = self._gpu.torch
            self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
            self._graphs: list[Any] = []  # A pool must not outlive all of its graphs.
            size = _FLUSH_BYTES // 4 * flushes
            self._ballast = torch.zeros(size, dtype=torch.float32, device=self._gpu.device)

    @property
    def method(self) -> str:
        if not self._gpu:
            return "the median of single calls"
        if self._flushes:
            return "the median replay of a graph of one call, with the cache flushed"
        return "the mean over a graph of calls"

    def stopwatch(self, calls: Calls, most: int) -> Stopwatch:
        """Each of `calls` must have run before. It will be asked for at most `most` at once."""
        if not self._gpu:
            return _on_host(calls)
        length = 1 if self._flushes else min(most, max(len(calls), _GRAPH_CALLS))
        cuda = self._gpu.torch.cuda
        graph = cuda.CUDAGraph()
        self._stream.wait_stream(cuda.current_stream())
        # torch.cuda.graph would also collect garbage and empty the allocator's cache each time.
        with cuda.stream(self._stream):
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            self._graphs.append(graph)
            try:
                for call in itertools.islice(itertools.cycle(calls), length):
                    call()
            finally:
                graph.capture_end()

        def measure(count: int) -> list[float]:
            replays = range(math.ceil(count / length))
            pairs = [[cuda.Event(enable_timing=True) for _ in "12"] for _ in replays]
            # Work ahead of each first event hides the time that the host takes to launch.
            if pairs and not self._flushes:
                graph.replay()
            for start, end in pairs:
                if self._flushes:
                    self._ballast.sum()
                start.record()
                graph.replay()
                end.record()
            cuda.current_stream().synchronize()
            return [1e3 * start.elapsed_time(end) / length for start, end in pairs]

        return measure


def _on_host(calls: Calls) -> Stopwatch:
    turns = itertools.cycle(calls)

    def measure(count: int) -> list[float]:
        times = []
        for call in itertools.islice(turns, count):
            start = _nanoseconds()
            call()
            times.append((_nanoseconds() - start) / 1e3)
        return times

    return measure


def settle() -> None:
    """Waits for the threads of NumPy's BLAS, which spin for a while after a reference has run."""
    for _ in range(_SETTLE_STEPS):
        before = time.process_time()
        time.sleep(_SETTLE_SECONDS)
        if time.process_time() - before < _SETTLE_SECONDS / 4:
            return
