"""The shapes of Composable Kernel's own tests, examples and scripts."""

import itertools
from typing import NamedTuple

import pytest
from support import FAMILIES, GPU, arch_of, load_test_data, memory_of, needs_gpu, on

import ckreg
from ckreg.testing import Trial, assert_product

SHARDS = 14
WHOLE_FLOP = 10e9  # above it, only a GPU runs the case, and only some elements are checked
MATRIX_TARGETS = [arch for arch in FAMILIES if arch_of(arch).matrix]
# CK's name: the activation, and the tensors
EPILOGUES = {
    None: (None, {}),
    "Add": (None, {"bias": "gn"}),
    "AddAdd": (None, {"add": "mn", "post_add": "mn"}),
    "FastGelu": ("fastgelu", {}),
    "AddFastGelu": ("fastgelu", {"bias": "gn"}),
    "Multiply": (None, {"multiply": "n"}),
    "MultiplyAddFastGelu": ("fastgelu", {"multiply": "n", "bias": "gn"}),
}


class Case(NamedTuple):
    op: str
    groups: tuple
    strides: tuple | None
    batch: int
    dtype: tuple
    layout: str
    epilogue: str | None
    k_batches: tuple

    @property
    def flop(self):
        return self.batch * sum(2 * m * n * k for m, n, k in self.groups)

    def dtype_on(self, place):
        fnuz = arch_of(place).family in ("cdna1", "cdna2", "cdna3")
        return [("e4m3fnuz" if fnuz else "e4m3") if name == "fp8" else name for name in self.dtype]

    def shrunk(self):
        """Each size keeps its remainder by 16, and so its alignment."""
        groups = tuple(tuple(min(x, 48 + x % 16) for x in sizes) for sizes in self.groups[:3])
        k_batches = self.k_batches[-1:]
        return self._replace(
            groups=groups, strides=None, batch=min(self.batch, 2), k_batches=k_batches
        )

    def run(self, place):
        activation, tensors = EPILOGUES[self.epilogue]
        (m, n, k), strides = self.groups[0], self.strides
        for k_batch in self.k_batches:
            options = {"k_batch": k_batch, "activation": activation}
            with on(place) as make:
                trial = make(self.dtype_on(place), self.layout, options=options, tensors=tensors)
                if self.op == "gemm":
                    trial.gemm(m, n, k, strides and strides[0])
                elif self.op == "batched":
                    trial.batched_gemm(self.batch, m, n, k)
                elif self.op == "fixed_nk":
                    ends = list(itertools.accumulate(m for m, _, _ in self.groups))
                    trial.grouped_gemm_fixed_nk(ends[-1], ends, n, k)
                else:
                    trial.grouped_gemm(self.groups, strides)


def all_cases():
    found = []
    for case in load_test_data("ck/cases.json"):
        groups = tuple(zip(case["Ms"], case["Ns"], case["Ks"], strict=True))
        strides = (
            tuple(zip(*map(case["strides"].get, "ABC"), strict=True)) if "strides" in case else None
        )
        op = case["op"].partition("_")[0]
        if "fixed_nk" in case["op"] and len({sizes[1:] for sizes in groups}) == 1:
            op = "fixed_nk"
        for dtype, layout in itertools.product(case["dtypes"], case["layouts"]):
            if dtype["a"] != "i4":
                rest = tuple(dtype.values()), layout, case.get("epilogue"), tuple(case["kbatches"])
                found.append(Case(op, groups, strides, case.get("batch", 1), *rest))
    return list(dict.fromkeys(found))


def each_of(cases, run):
    assert cases
    for case in cases:
        try:
            run(case)
        except Exception as error:
            error.add_note(str(case))
            raise


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("place", ["cpu", GPU])
def test_cases_match_the_reference(place, shard):
    cases = [case for case in all_cases() if case.flop <= WHOLE_FLOP]
    each_of(cases[shard::SHARDS], lambda case: case.run(place))


@pytest.mark.usefixtures("fp8_everywhere")
@pytest.mark.parametrize("arch", MATRIX_TARGETS)
def test_shrunk_cases_in_the_emulator(arch, pytestconfig):
    """With --sweep each target runs them all. By default the targets share out their kinds."""
    cases = list(dict.fromkeys(case.shrunk() for case in all_cases()))
    if not pytestconfig.getoption("--sweep"):
        kinds = {(case.op, case.dtype, case.layout, case.epilogue): case for case in cases}
        cases = list(kinds.values())[MATRIX_TARGETS.index(arch) :: len(MATRIX_TARGETS)]
    each_of(cases, lambda case: case.run(arch))


def run_sampled(case):
    import torch

    def random(dtype, shape, letter="R", leading=None):
        lines, length = shape[-2:] if letter == "R" else shape[:-3:-1]
        padded = (*shape[:-2], lines, leading or length)
        values = torch.randn(padded, device="cuda", dtype=torch.half)
        values = values.mul_(0.6).round_() if dtype == "i8" else values
        matrix = values.to(getattr(torch, ckreg.dtypes.DTYPES[dtype].numpy.name))[..., :length]
        return matrix if letter == "R" else matrix.mT

    dtypes, (activation, tensors) = case.dtype_on("gpu"), EPILOGUES[case.epilogue]
    stack = (case.batch,) if case.op == "batched" else ()
    a, b, c = (
        [
            random(
                dtypes[idx],
                (*stack, *((m, k), (k, n), (m, n))[idx]),
                case.layout[idx],
                case.strides and case.strides[g][idx],
            )
            for g, (m, n, k) in enumerate(case.groups)
        ]
        for idx in range(3)
    )
    extra = {name: [random(dtypes[2], (1, n)) for _, n, _ in case.groups] for name in tensors}
    bits = Trial(dtypes, memory=memory_of("gpu")).sum_bits
    options = {"k_batch": case.k_batches[0], "activation": activation}
    for out in c:
        out.fill_(77)
    if case.op == "grouped":
        ckreg.grouped_gemm(a, b, out=c, **extra, **options)
    elif case.op == "fixed_nk":
        heights = [len(x) for x in a]
        weights = torch.stack([x.mT for x in b]).mT if case.layout[1] == "C" else torch.stack(b)
        offsets = torch.tensor(heights, device="cuda").cumsum(0, dtype=torch.int32)
        stacked = {name: torch.stack(rows) for name, rows in extra.items()}
        c = ckreg.grouped_gemm_fixed_nk(
            torch.cat(a), weights, offsets, out=torch.cat(c), **stacked, **options
        ).split(heights)
    else:
        (ckreg.batched_gemm if stack else ckreg.gemm)(a[0], b[0], out=c[0], **options)
        a, b, c = (x[0] if stack else x for x in (a, b, c))

    def host(matrix, rows=slice(None), cols=slice(None)):
        return (
            memory_of("gpu")
            .download(matrix[rows][:, cols].flatten().clone())
            .reshape(matrix[rows][:, cols].shape)
        )

    for g, (left, right, out) in enumerate(zip(a, b, c, strict=True)):
        rows, cols = (slice((size - 1) % 127, None, 127) for size in out.shape)  # with the last
        terms = {name: host(each[g], cols=cols) for name, each in extra.items()}
        assert_product(
            host(left, rows),
            host(right, cols=cols),
            host(out, rows, cols),
            **terms,
            **options,
            sum_bits=bits,
        )


@needs_gpu
@pytest.mark.parametrize("shard", range(SHARDS))
def test_large_cases_on_sampled_elements(shard):
    each_of([case for case in all_cases() if case.flop > WHOLE_FLOP][shard::SHARDS], run_sampled)
