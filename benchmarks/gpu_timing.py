"""GPU time in microseconds: the median over calls, each after L2 has been flushed."""

import functools
from collections.abc import Callable
from statistics import median

import torch

_REPEATS = 15


@functools.cache
def _ballast() -> torch.Tensor:
    return torch.ones(256 * 2**20 // 4, device="cuda")


def with_events(call: Callable[[], object]) -> float:
    call()
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(_REPEATS)]
    for start, end in pairs:
        _ballast().sum()
        start.record()
        call()
        end.record()
        end.synchronize()
    return 1e3 * median(start.elapsed_time(end) for start, end in pairs)


def in_graph(call: Callable[[], object]) -> float:
    call()
    graph = torch.cuda.CUDAGraph()
    stream = _capture_stream()
    stream.wait_stream(torch.cuda.current_stream())
    # torch.cuda.graph would also collect garbage and empty the allocator's cache each time.
    with torch.cuda.stream(stream):
        graph.capture_begin()
        call()
        graph.capture_end()
    return with_events(graph.replay)


@functools.cache
def _capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()
