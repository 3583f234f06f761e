"""experts_implementation="ckreg" gives what transformers' eager implementation gives."""

import copy
import re
import runpy

import pytest
from models.small_models import MODELS, experts_of, routed, small_model, transformers
from models.torch_support import captured, each_device, torch
from support import ROOT, needs_gpu

import ckreg.torch.transformers as integration

each_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture
def fused_calls(monkeypatch):
    calls, moe = [], integration.moe
    monkeypatch.setattr(integration, "moe", lambda *a, **k: calls.append(k) or moe(*a, **k))
    return calls


def assert_near(found, exact, dtype):
    """Within a few roundings of the largest element: cancellation leaves no bound on the rest."""
    # A gradient passes through some 30 products, and an f32 sum of 64 terms rounds 8 times over.
    steps = 256 if dtype == torch.float32 else 4
    allowed = steps * torch.finfo(dtype).eps * exact.abs().max().item()
    assert allowed > 0
    torch.testing.assert_close(found.to(exact.dtype), exact, rtol=0, atol=allowed)


def with_implementation(module, implementation):
    module.config._experts_implementation = implementation
    return module


def exact_layer(module, x, ids, weights):
    """In f64, by the module's own loop, to which a remote slot is expert 0's with no weight."""
    wide = with_implementation(copy.deepcopy(module).double(), "eager")
    remote = (ids < 0) | (ids >= module.num_experts)
    return wide, wide(
        x.double(), ids.masked_fill(remote, 0), weights.double().masked_fill(remote, 0)
    )


@each_device
@each_model
def test_logits_and_gradients(device, name, fused_calls):
    model, tokens = small_model(name, device), torch.randint(64, (2, 19)).to(device)
    results = {}
    for implementation in ("eager", "ckreg"):
        model.set_experts_implementation(implementation)
        with torch.no_grad():
            inferred = model(tokens).logits
        trained = model(tokens, labels=tokens)
        gradients = torch.autograd.grad(trained.loss, list(model.parameters()))
        results[implementation] = inferred, trained.logits, *gradients
    assert len(fused_calls) == model.config.num_hidden_layers  # inference alone
    for found, exact in zip(results["ckreg"], results["eager"], strict=True):
        assert_near(found, exact, torch.float32)


@each_device
@each_model
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_a_16_bit_layer_with_remote_experts(device, name, dtype, fused_calls):
    module = experts_of(small_model(name, device, dtype))
    x, ids, weights = routed(module, 37, remote=True)
    leaves = x.requires_grad_(), weights.requires_grad_()
    wide, exact = exact_layer(module, x, ids, weights)
    with torch.inference_mode():
        assert_near(module(x, ids, weights), exact, dtype)
    found, grad = module(x, ids, weights), torch.randn(x.shape).to(x)
    assert len(fused_calls) == 1 and found.dtype == dtype
    assert_near(found, exact, dtype)
    if name == "gpt-oss":
        return  # A rounding can cross its limit, where the gradient jumps.
    ours = torch.autograd.grad(found, [*leaves, *module.parameters()], grad)
    theirs = torch.autograd.grad(exact, [*leaves, *wide.parameters()], grad.double())
    for pair in zip(ours, theirs, strict=True):
        assert_near(*pair, dtype)


@each_device
@pytest.mark.parametrize("trains", [False, True])
def test_autocast_and_no_tokens(device, trains):
    module = experts_of(small_model("mixtral", device)).requires_grad_(trains)
    arguments = routed(module, 9)
    with torch.autocast(device, torch.bfloat16):
        found = module(*arguments)
    assert found.dtype == torch.float32
    assert_near(found, exact := exact_layer(module, *arguments)[1], torch.bfloat16)
    assert (found - exact).abs().max() > 1e-4 * exact.abs().max()  # it did run in bf16
    assert module(*routed(module, 0)).shape == (0, found.shape[1])


@each_device
@pytest.mark.parametrize("name", ["qwen3-moe", "gpt-oss"])
@pytest.mark.parametrize("trains", [False, True])
def test_a_layer_compiles_to_one_graph(device, name, trains):
    torch.compiler.reset()
    module, targets = experts_of(small_model(name, device)).requires_grad_(trains), set()

    def backend(graph, inputs):
        targets.update(node.target for node in graph.graph.nodes)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(module, fullgraph=True, backend=backend)
    for tokens in (5, 12):  # the second makes the size symbolic
        x, ids, weights = routed(module, tokens, remote=True)
        found = compiled(x.requires_grad_(trains), ids, weights)
        assert_near(found, exact := exact_layer(module, x, ids, weights)[1], torch.float32)
        if trains:
            assert_near(*(torch.autograd.grad(y.sum(), x)[0] for y in (found, exact)), x.dtype)
    assert (torch.ops.ckreg.moe.default in targets) == (not trains)


@needs_gpu
@pytest.mark.parametrize("name", ["qwen3-moe", "gpt-oss"])
@pytest.mark.parametrize("tokens", [1, 150])
@pytest.mark.parametrize("trains", [False, True])
def test_a_captured_graph_replays_with_new_routing(name, tokens, trains):
    module = experts_of(small_model(name, "cuda", torch.bfloat16)).requires_grad_(trains)
    arguments = routed(module, tokens)
    graph, out = captured(lambda: module(*arguments).detach())
    for skew in ("remote", "one expert", "none"):
        x, ids, weights = routed(module, tokens, remote=skew == "remote")
        ids = torch.full_like(ids, 3) if skew == "one expert" else ids
        for target, source in zip(arguments, (x, ids, weights), strict=True):
            target.copy_(source)
        graph.replay()
        assert_near(out, exact_layer(module, x, ids, weights)[1], torch.bfloat16)


def test_weights_may_be_replaced_converted_or_parametrised():
    module = experts_of(small_model("mixtral", "cpu")).requires_grad_(False)
    changes = [
        lambda: None,
        lambda: setattr(module, "down_proj", torch.nn.Parameter(-module.down_proj, False)),
        lambda: setattr(module.gate_up_proj, "data", module.gate_up_proj.flip(0)),
        lambda: module.double(),
        lambda: module.float(),
        lambda: torch.nn.utils.parametrize.register_parametrization(
            module, "down_proj", torch.nn.Tanh()
        ),
    ]
    for change in changes:
        change()
        arguments = routed(module, 5)
        assert_near(module(*arguments), exact_layer(module, *arguments)[1], torch.float32)


def test_experts_with_no_gate(fused_calls):
    from transformers.models.nemotron_h.modeling_nemotron_h import NemotronHExperts

    config = transformers.NemotronHConfig(
        hidden_size=16, moe_intermediate_size=24, n_routed_experts=4
    )
    module = with_implementation(NemotronHExperts(config), "ckreg").requires_grad_(False)
    for parameter in module.parameters():
        parameter.normal_()
    arguments = routed(module, 7, remote=True)
    assert_near(module(*arguments), exact_layer(module, *arguments)[1], torch.float32)
    assert not fused_calls


def test_a_saved_model_loads_with_it(tmp_path, fused_calls):
    small_model("qwen3-moe", "cpu").save_pretrained(tmp_path)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path, experts_implementation="ckreg"
    )
    found = model.generate(torch.tensor([[5, 6, 7]]), max_new_tokens=4)
    assert fused_calls
    model.set_experts_implementation("eager")
    assert found.equal(model.generate(torch.tensor([[5, 6, 7]]), max_new_tokens=4))


def test_the_example(capsys):
    runpy.run_path(ROOT / "examples" / "moe.py")
    printed = capsys.readouterr().out
    assert "before (grouped_mm)" in printed and "after (ckreg)" in printed
    assert float(re.search(r"differ by ([\d.]+)%", printed)[1]) < 3
