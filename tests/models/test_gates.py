"""A gate is fused only if ckreg.moe computes the same maths."""

import functools
import pkgutil
import types

import numpy as np
import pytest
from models.small_models import experts_of, small_model, transformers
from models.torch_support import torch

from ckreg.ops.moe import reference
from ckreg.torch.gates import GATES, options_of


def stub(where, activation="silu"):
    gate = pkgutil.resolve_name(where)
    numbers = {"limit": 1.5, "alpha": 1.3, "swiglu_limit": 2.5, "swiglu_alpha": 0.7}
    module = type("Stub", (torch.nn.Module,), {"_apply_gate": gate, "has_gate": True, **numbers})()
    module.act_fn = transformers.activations.ACT2FN[activation]
    return module


def assert_same_maths(module):
    both, identity = np.random.default_rng(0).normal(0, 3, (200, 8)), np.eye(8)[None]
    routing = np.zeros((200, 1), int), np.ones((200, 1))
    ours = reference(both, *routing, identity, identity[:, :4], **options_of(module))[:, :4]
    np.testing.assert_allclose(ours, module._apply_gate(torch.tensor(both)), rtol=0, atol=1e-8)


@pytest.mark.parametrize("where", GATES, ids=lambda where: where.partition(":")[2])
def test_each_known_gate(where):
    assert_same_maths(stub(where))


def test_each_activation_is_the_same_or_left_alone():
    modules = [stub(next(iter(GATES)), name) for name in transformers.activations.ACT2CLS]
    fused = [module for module in modules if options_of(module) is not None]
    assert 10 <= len(fused) < len(modules)
    for module in fused:
        assert_same_maths(module)


def override_on_the_class(module):
    @functools.wraps(type(module)._apply_gate)
    def doubled(self, both):
        return 2 * doubled.__wrapped__(self, both)

    module.__class__ = type("Patched", (type(module),), {"_apply_gate": doubled})


@pytest.mark.parametrize(
    "change",
    [
        override_on_the_class,
        lambda m: setattr(m, "_apply_gate", types.MethodType(lambda _, both: both, m)),
        lambda m: setattr(m, "act_fn", type("Own", (torch.nn.SiLU,), {})()),
        lambda m: setattr(m.act_fn, "forward", torch.tanh),
        lambda m: m.act_fn.register_forward_hook(lambda _, x, y: -y),
    ],
)
def test_a_changed_gate_is_not_fused(change):
    module = experts_of(small_model("mixtral", "cpu"))
    assert options_of(module) == {}
    change(module)
    assert options_of(module) is None
