"""Experts layers in bf16 beside transformers' own paths, and grouped_mm beside PyTorch's."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Iterable, Mapping
from statistics import median

import gpu_timing
import report
import torch
import workloads
from experts_layers import MODELS, Layer

import ckreg.torch

Call = Callable[[], object]
_SECONDS = {"cpu": 0.3, "cuda": 0.03}  # of timed calls, for each figure
_LONG = 2  # seconds; so long a call on the CPU is timed once, with no warming up
_RUNS = 64, 16, 4  # calls to a GPU between two waits for it: the most that take under _RUN_SECONDS
_RUN_SECONDS = 0.03


def eagerly(call: Call, device: str) -> float:
    """Microseconds a call when calls follow one another, so the slower of host and device."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None

    def run(count: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    if (first := run(1)) > _LONG and device == "cpu":
        return 1e6 * first
    times = [run(1)]
    count = (
        1 if device == "cpu" else next((n for n in _RUNS if n * times[0] < _RUN_SECONDS), _RUNS[-1])
    )
    times += [run(count) for _ in range(max(2, int(_SECONDS[device] / times[0] / count)))]
    return 1e6 * median(times)


def replayed(call: Call) -> float:
    call()
    # A capture that fails spoils the stream, so a call that waits for the device must fail first.
    torch.cuda.set_sync_debug_mode("error")
    try:
        call()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return gpu_timing.in_graph(call)


def peak_megabytes(call: Call) -> float:
    """Beyond the weights and the inputs. The output counts."""
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    call()
    return (torch.cuda.max_memory_allocated() - before) / 1e6


def race(
    table: report.Table,
    case: str,
    names: Iterable[str],
    figure: Callable[[str], float],
    device: str,
) -> None:
    """The first name is ckreg's. A peer that fails gets an infinite figure."""
    rounds = 3 if device == "cpu" else 1  # in turn, since other processes disturb a CPU
    figures, failures = dict.fromkeys(names, math.inf), []
    for name in [*figures] * rounds:
        try:
            if not 1e6 * _LONG < figures[name] < math.inf:
                figures[name] = min(figures[name], figure(name))
        except Exception as error:
            failures.append(f"{name}: {type(error).__name__} {' '.join(str(error).split())[:200]}")
    ours = figures.pop("ckreg")
    if math.isinf(ours) or math.isinf(min(figures.values())):
        print(f"| {case} | FAILED: {'; '.join(failures)} |", flush=True)
    else:
        table.add(case, ours, figures, failures="; ".join(failures))


def race_layer(
    layer: Layer,
    title: str,
    sizes: Iterable[int],
    measure: Callable[[Call], float],
    peers: list[str],
) -> None:
    def figure(name: str) -> float:
        if name == "ckreg":
            layer.verify()
        return measure(layer.call(name)) if name in ("ckreg", *layer.peers()) else math.inf

    table = report.Table(f"{layer.name}, {title}")
    for tokens in sizes:
        layer.draw(tokens)
        race(table, f"tokens={tokens}", ["ckreg", *peers], figure, layer.device)
    if table.ratios:
        table.finish()


def training_step(case: workloads.Case, device: str) -> Callable[[str], Call]:
    rows, (n, *_), (k, *_) = sum(case.m), case.n, case.k
    random = functools.partial(torch.randn, dtype=torch.bfloat16, device=device)
    x, w = random(rows, k, requires_grad=True), random(len(case.m), n, k, requires_grad=True)
    ends, grad = list(itertools.accumulate(case.m)), random(rows, n)
    offs = torch.tensor(ends, dtype=torch.int32, device=device)

    def step(function: Callable[..., torch.Tensor]) -> tuple[torch.Tensor, ...]:
        out = function(x, w.mT, offs=offs)
        return out.detach(), *torch.autograd.grad(out, (x, w), grad)

    def checked(name: str) -> Call:
        if name != "ckreg":
            return functools.partial(step, torch.nn.functional.grouped_mm)
        (out, x_grad, w_grad), a, b = step(ckreg.torch.grouped_mm), x.detach(), w.detach()
        for g in {case.m.index(max(case.m)), case.m.index(min(case.m))}:
            cut = slice(ends[g] - case.m[g], ends[g])
            report.verify([a[cut], grad[cut]], [b[g].T, b[g]], [out[cut], x_grad[cut]])
            if case.m[g]:
                report.verify([grad[cut].T], [a[cut]], [w_grad[g]])
            elif w_grad[g].any():
                raise AssertionError(f"expert {g} has no rows, but a gradient")
        return functools.partial(step, ckreg.torch.grouped_mm)

    return checked


def race_backward(
    cases: Iterable[workloads.Case], device: str, measures: Mapping[str, Callable[[Call], float]]
) -> None:
    for title, measure in measures.items():
        table = report.Table(f"grouped_mm, forward and backward, {title}")
        for case in cases:
            step = training_step(case, device)
            race(table, case.name, ["ckreg", "PyTorch"], lambda name: measure(step(name)), device)  # noqa: B023
            torch.cuda.empty_cache()
        if table.ratios:
            table.finish()


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument(
        "--device", choices=list(_SECONDS), default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parts = ["eager", "graph", "memory", "backward"]
    parser.add_argument("--part", nargs="+", choices=parts, help="on the CPU, eager by default")
    parser.add_argument(
        "--model", nargs="+", choices=list(MODELS), help="on the CPU, the first by default"
    )
    parser.add_argument("--tokens", nargs="+", type=int, default=[1, 16, 512, 8192])
    options = parser.parse_args()
    device, on_gpu = options.device, options.device == "cuda"
    wanted = set(options.part or (parts if on_gpu else ["eager"]))
    if wanted & {"graph", "memory"} and not on_gpu:
        parser.error("graph and memory need --device cuda")
    eager = functools.partial(eagerly, device=device)
    print(torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads")

    models = options.model or list(MODELS)[: None if on_gpu else 1]
    for name in models if wanted - {"backward"} else []:
        # transformers' loop over the experts is the best path only on a CPU.
        layer, peers = Layer(name, device), ["grouped_mm", "batched_mm", "eager"]
        if "eager" in wanted:
            race_layer(layer, "eager, µs", options.tokens, eager, peers[: 2 if on_gpu else 3])
        if "graph" in wanted:
            race_layer(layer, "in a graph, µs", options.tokens, replayed, peers[:2])
        if "memory" in wanted:
            race_layer(layer, "peak MB", options.tokens[-1:], peak_megabytes, peers[:1])
        del layer
        torch.cuda.empty_cache()
    if "backward" in wanted:
        cases = [case for case in workloads.load("moe", options.seed) if options.case in case.name]
        measures = {"eager, µs": eager} | ({"in a graph, µs": replayed} if on_gpu else {})
        race_backward(cases, device, measures)


if __name__ == "__main__":
    main()
