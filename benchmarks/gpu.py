"""The ragged, moe, dense and fp8 suites on an NVIDIA GPU, beside cuBLAS, PyTorch and Triton."""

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
_RIVAL = 2.5  # --all-instances times those estimated within this factor of the first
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
        near = [
            (i, cost)
            for i, cost in ranked
            if cost.microseconds < _RIVAL * ranked[0][1].microseconds
        ]
        choices = [(i, parts) for i, cost in near for parts in {1, cost.k_batch}]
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


def dense(case: workloads.Case, table: report.Table, all_instances: bool) -> None:
    batch, (m, n, k) = len(case.m), case.groups[0]
    a, b, c = random(batch, m, k), random(batch, n, k).mT, random(batch, m, n)
    if batch == 1:
        ours, theirs = (partial(f, a[0], b[0], out=c[0]) for f in (ckreg.gemm, torch.mm))
        problem: Problem = ops.Gemm(m=m, n=n, k=k, dtype="bf16")
    else:
        ours, theirs = (partial(f, a, b, out=c) for f in (ckreg.batched_gemm, torch.bmm))
        problem = ops.BatchedGemm(batch=batch, m=m, n=n, k=k, dtype="bf16")
    times = in_graph(checked(ours, a, b, c)), {"cuBLAS": in_graph(theirs)}
    table.add(case.name, *times, **notes(problem, ours, all_instances))


def fp8(case: workloads.Case, table: report.Table, all_instances: bool) -> None:
    """A scale for each row and 128 of K in A, and for each 128 by 128 in B."""
    groups, rows, n, k = len(case.m), sum(case.m), case.n[0], case.k[0]
    a, b = random(rows, k).to(torch.float8_e4m3fn), random(groups, n, k).to(torch.float8_e4m3fn).mT
    scale_a = torch.rand(k // 128, rows, device="cuda").T
    scale_b = torch.rand(groups, n // 128, k // 128, device="cuda").mT
    offsets, c = torch.tensor(case.m, device="cuda").cumsum(0, dtype=torch.int32), random(rows, n)
    call = partial(
        ckreg.grouped_gemm_fixed_nk, a, b, offsets, scale_a=scale_a, scale_b=scale_b, out=c
    )
    scales = [each.T.contiguous().T for each in scale_a.split(case.m)]
    parts = list(zip(a.split(case.m), b, scales, scale_b, strict=True))

    def loop() -> list[torch.Tensor]:
        return [torch._scaled_mm(*part, out_dtype=torch.bfloat16) for part in parts]

    theirs = torch.cat(loop()).float()
    if not (call().float() - theirs).norm() < 2**-8 * theirs.norm():
        raise AssertionError(f"{case.name} differs from cuBLAS")
    problem = ops.GroupedGemmFixedNK(m=case.m, n=n, k=k, dtype="e4m3", block_scales=True)
    time = in_graph(call)
    rate = {"TFLOP/s": round(2e-6 * rows * n * k / time)}
    table.add(
        case.name,
        time,
        {"cuBLAS loop": in_graph(loop)},
        **rate,
        **notes(problem, call, all_instances),
    )


def main() -> None:
    suites = {"ragged": ragged, "moe": moe, "dense": dense, "fp8": fp8}
    parser = report.parser(__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--all-instances", action="store_true", help="also time the rivals")
    options = parser.parse_args()
    torch.manual_seed(0)
    table = report.Table(f"{options.suite}, us, on {torch.cuda.get_device_name()}")
    for case in workloads.load(options.suite, options.seed):
        if options.case in case.name:
            suites[options.suite](case, table, options.all_instances)
    table.finish(without="odd")


if __name__ == "__main__":
    main()
