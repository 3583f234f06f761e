"""The ragged and moe suites on an NVIDIA GPU, in bf16, beside cuBLAS, PyTorch and Triton."""

from collections.abc import Callable, Sequence
from functools import partial

import cublas_peer
import report
import torch
import workloads
from gpu_timing import in_graph, with_events

import ckreg
from ckreg import factory, ops
from ckreg.operation import Problem

Tensors = Sequence[torch.Tensor]
random = partial(torch.randn, device="cuda", dtype=torch.bfloat16)


def checked(call: Callable[[], object], a: Tensors, b: Tensors, c: Tensors) -> Callable[[], object]:
    for output in c:
        output.fill_(torch.nan)
    call()
    report.verify(a, b, c)
    return call


def cublas_times(a: Tensors, b: Tensors, c: Tensors) -> dict[str, float]:
    def loop() -> None:
        for left, right, out in zip(a, b, c, strict=True):
            if out.numel():
                torch.mm(left, right, out=out)

    grouped = checked(cublas_peer.prepare(a, b, c), a, b, c)
    return {"cuBLAS grouped": with_events(grouped), "cuBLAS loop": in_graph(loop)}


def notes(problem: Problem, call: Callable[..., object], all_instances: bool) -> dict[str, object]:
    ranked = factory.explain(problem).rankings[0].supported
    found: dict[str, object] = {
        "instance": ranked[0][0].params.label,
        "k_batch": ranked[0][1].k_batch,
    }
    if all_instances:
        choices = [(i, parts) for i, cost in ranked for parts in {1, cost.k_batch, "stream"}]
        times = [
            (in_graph(partial(call, instance=i, k_batch=parts)), f"{i.params.label}/{parts}")
            for i, parts in choices
        ]
        found["all instances"] = ", ".join(f"{name} {time:.1f}" for time, name in sorted(times))
    return found


def ragged(case: workloads.Case, table: report.Table, all_instances: bool) -> None:
    a = [random(m, k) for m, _, k in case.groups]
    b = [random(n, k).T for _, n, k in case.groups]
    c = [random(m, n) for m, n, _ in case.groups]
    call = partial(ckreg.grouped_gemm, a, b, out=c)
    problem = ops.GroupedGemm(m=case.m, n=case.n, k=case.k, dtype="bf16")
    ours = in_graph(checked(call, a, b, c))
    table.add(case.name, ours, cublas_times(a, b, c), **notes(problem, call, all_instances))


def moe(case: workloads.Case, table: report.Table, all_instances: bool) -> None:
    import triton_peer

    rows, n, k = sum(case.m), case.n[0], case.k[0]
    a, b, c = random(rows, k), random(len(case.m), n, k).mT, random(rows, n)
    offsets = torch.tensor(case.m, device="cuda").cumsum(0, dtype=torch.int32)
    groups = a.split(case.m), b.unbind(), c.split(case.m)
    call = partial(ckreg.grouped_gemm_fixed_nk, a, b, offsets, out=c)
    ours = in_graph(checked(call, *groups))
    triton = min(triton_peer.candidates(a, b, c, case.m), key=in_graph)
    peers = {
        "torch._grouped_mm": in_graph(partial(torch._grouped_mm, a, b, offsets)),
        "Triton": in_graph(checked(triton, *groups)),
        **cublas_times(*groups),
    }
    problem = ops.GroupedGemmFixedNK(m=case.m, n=n, k=k, dtype="bf16")
    table.add(case.name, ours, peers, **notes(problem, call, all_instances))


def main() -> None:
    suites = {"ragged": ragged, "moe": moe}
    parser = report.parser(__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--all-instances", action="store_true", help="also time every other one")
    options = parser.parse_args()
    torch.manual_seed(0)
    table = report.Table(f"{options.suite}, us, on {torch.cuda.get_device_name()}")
    for case in workloads.load(options.suite, options.seed):
        if options.case in case.name:
            suites[options.suite](case, table, options.all_instances)
    table.finish(without="odd")


if __name__ == "__main__":
    main()
