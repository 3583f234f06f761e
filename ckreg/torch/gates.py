"""The gates of transformers that `ckreg.moe` computes, as its options."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from transformers import activations

Options = dict[str, Any]

_ACTIVATIONS: dict[object, Options] = {
    activations.SiLUActivation: {},
    torch.nn.SiLU: {},
    torch.nn.ReLU: {"activation": "relu"},
    activations.GELUActivation: {"activation": "gelu"},
    activations.GELUTanh: {"activation": "fastgelu"},
    activations.NewGELUActivation: {"activation": "fastgelu"},
    activations.FastGELUActivation: {"activation": "fastgelu"},
    activations.AccurateGELUActivation: {"activation": "fastgelu"},
    activations.QuickGELUActivation: {"slope": 1.702},
}


def _activation(module: Any, **more: float) -> Options | None:
    function = module._modules.get("act_fn")  # which is quicker than Module.__getattr__
    if function is None:
        return more if module.act_fn is torch.nn.functional.silu else None
    known = _ACTIVATIONS.get(type(function))  # not a subclass, which may be anything
    if known is None or function._forward_hooks or function._forward_pre_hooks:
        return None
    return None if "forward" in function.__dict__ else {**known, **more}


def _shifted(limit: float, slope: float, interleaved: bool = False) -> Options:
    return {"interleaved": interleaved, "limit": limit, "slope": slope, "shift": 1.0}


def _in_model(model: str, owner: str) -> str:
    return f"transformers.models.{model}.modeling_{model}:{owner}._apply_gate"


# By where each is defined, which spares importing every model.
GATES: dict[str, Callable[[Any], Options | None]] = {
    "transformers.integrations.moe:_default_apply_gate": _activation,
    _in_model("gpt_oss", "GptOssExperts"): lambda m: _shifted(m.limit, m.alpha, interleaved=True),
    _in_model("openai_privacy_filter", "OpenAIPrivacyFilterExperts"): lambda m: _shifted(
        m.limit, m.alpha
    ),
    _in_model("minimax_m3_vl", "MiniMaxM3VLExperts"): lambda m: _shifted(
        m.swiglu_limit, m.swiglu_alpha
    ),
    _in_model("deepseek_v4", "DeepseekV4Experts"): lambda m: _activation(m, limit=m.limit),
    _in_model("hy_v4", "HYV4Experts"): lambda m: {"limit": m.swiglu_limit},
    _in_model("glm5_next", "Glm5NextTextExperts"): lambda m: {"limit": m.swiglu_limit},
}


def options_of(module: Any) -> Options | None:
    """None unless the module's gate is known to be the same maths."""
    if not module.has_gate or "_apply_gate" in module.__dict__:
        return None
    known = GATES.get(_gate_name(type(module)))
    return None if known is None else known(module)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _gate_name(kind: Any) -> str:
    gate = kind._apply_gate
    # A wrapper takes the name of the function that it wraps.
    if type(gate) is not FunctionType or "__wrapped__" in gate.__dict__:
        return ""
    return f"{gate.__module__}:{gate.__qualname__}"
