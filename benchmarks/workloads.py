"""The benchmark suites: the fixed ones in workloads.json, and fresh ones drawn from a seed."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Case(NamedTuple):
    name: str
    m: list[int]
    n: list[int]
    k: list[int]

    @property
    def groups(self) -> list[tuple[int, int, int]]:
        return list(zip(self.m, self.n, self.k, strict=True))


# name: groups, the ranges of M, N and K, and what sizes are a multiple of
_FRESH = {
    "ragged": {
        "few large": (5, (1000, 5000), (500, 3000), (500, 3000), 8),
        "many tiny": (700, (1, 48), (8, 64), (8, 64), 8),
        "mixed": (40, (8, 1500), (8, 700), (32, 1500), 8),
        "odd thin": (48, (1, 40), (300, 1500), (300, 1500), 1),
        "odd square": (20, (200, 1200), (200, 1200), (200, 1200), 1),
        "deep narrow": (12, (8, 200), (32, 96), (4000, 12000), 8),
        "shallow wide": (24, (16, 300), (2048, 4096), (16, 64), 8),
    },
    "cpu": {
        "one small": (1, (16, 48), (16, 48), (16, 48), 1),
        "many small": (900, (1, 40), (1, 40), (1, 60), 1),
        "mixed": (24, (1, 300), (16, 900), (16, 900), 1),
        "decode": (20, (1, 8), (2880, 2880), (1024, 1024), 1),
        "few large": (2, (700, 1200), (700, 1200), (700, 1200), 1),
    },
}
# name: experts, experts a token, N, K
_FRESH_MODELS = {"olmoe up": (64, 8, 2048, 2048), "granite down": (40, 8, 1536, 512)}
# groups, M, N and K: the usual ones, and then others
_UNIFORM = {
    "dense": (
        [
            *((1, s, s, s) for s in (1024, 2048, 4096, 8192)),
            (8, 1024, 1024, 1024),
            (4, 4096, 4096, 4096),
        ],
        [
            (1, 1536, 1536, 1536),
            (1, 3000, 5120, 1280),
            (1, 6144, 2560, 7168),
            (1, 1280, 7680, 3072),
            (6, 2304, 1792, 2048),
        ],
    ),
    "fp8": ([(4, 8192, 4096, 7168)], [(8, 4096, 7168, 2048), (32, 128, 4096, 7168)]),
}


def load(suite: str, seed: int | None) -> list[Case]:
    if suite in _UNIFORM:
        shapes = _UNIFORM[suite][seed is not None]
        return [_case(f"{count} x {m}x{n}x{k}", [m] * count, n, k) for count, m, n, k in shapes]
    if seed is None:
        cases = json.loads(Path(__file__).with_name("workloads.json").read_text())[suite]
        return [_case(**case) for case in cases]
    rng = np.random.default_rng(seed)
    if suite == "moe":
        return [
            _case(f"{name} tokens={tokens}", _route(rng, tokens, experts, top), n, k)
            for name, (experts, top, n, k) in _FRESH_MODELS.items()
            for tokens in (2, 64, 1024, 4096)
        ]
    return [
        Case(name, *(_draw(rng, count, *limits, step) for limits in ranges))
        for name, (count, *ranges, step) in _FRESH[suite].items()
    ]


def _case(name: str, m: list[int], n: Any, k: Any) -> Case:
    return Case(name, m, *(np.broadcast_to(size, len(m)).tolist() for size in (n, k)))


def _draw(rng: np.random.Generator, count: int, low: int, high: int, step: int) -> list[int]:
    return (-(-rng.integers(low, high + 1, count) // step) * step).tolist()


def _route(rng: np.random.Generator, tokens: int, experts: int, top: int) -> list[int]:
    scores = rng.gumbel(size=(tokens, experts)) + 0.7 * rng.standard_normal(experts)
    return np.bincount(np.argsort(-scores)[:, :top].ravel(), minlength=experts).tolist()
