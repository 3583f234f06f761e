"""`profile` takes these operations as it takes any other."""

import pytest

import ckreg
from ckreg import registry
from ckreg.ops.walk_instance import WALK_DTYPES
from ckreg.testing import walk_cases
from ckreg.tuning import expect_any


@pytest.mark.parametrize("op", WALK_DTYPES)
@pytest.mark.parametrize("elements", [1, 2**20], ids=["on a few rows", "in full"])
def test_the_profiler_verifies_each(op, elements, monkeypatch):
    monkeypatch.setattr(expect_any, "_ELEMENTS", elements)
    for row in walk_cases.ROWS[op][:5]:
        problem = registry.current().operation(op).problem(dtype="f32", **row.fields)
        (result,) = ckreg.profile(problem, arch="cpu", iterations=0).measurements
        assert not result.failure
