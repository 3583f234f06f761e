"""The operators under PyTorch's machinery: opcheck, autocast, compile, torch.func and graphs."""

import pytest
from models.torch_support import (
    assert_equal,
    captured,
    each_device,
    each_form,
    loop,
    operands,
    torch,
    whole,
)
from support import needs_gpu

from ckreg.torch import grouped_mm


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


@each_device
@each_form
def test_opcheck(device, form):
    a, b, offs = operands(form, (24, 24, 24), [5, 5, 19], torch.bfloat16, device)
    bias = whole((3, 1, 1), a.dtype, device).requires_grad_() if form != "2x2" else None
    arguments = a.requires_grad_(), b.requires_grad_(), offs, bias, None
    torch.library.opcheck(torch.ops.ckreg.grouped_mm.default, arguments)


@each_device
def test_opcheck_of_moe(device):
    x, gate_up, down = (
        whole(s, torch.bfloat16, device) for s in ((5, 16), (3, 16, 16), (3, 8, 16))
    )
    routing = torch.randint(4, (5, 2), device=device), torch.rand(5, 2, device=device)
    options = {"activation": "relu", "limit": 7.0}
    torch.library.opcheck(torch.ops.ckreg.moe.default, (x, *routing, gate_up, down), options)


@pytest.mark.parametrize("compiled", [False, True])
def test_moe_refuses_to_drop_a_gradient(compiled):
    moe, x = torch.ops.ckreg.moe.default, torch.ones(1, 2, requires_grad=True)
    rest = torch.zeros(1, 1).int(), torch.ones(1, 1), torch.ones(1, 2, 2), torch.ones(1, 1, 2)
    function = (
        torch.compile(lambda *args: moe(*args), fullgraph=True, backend="aot_eager")
        if compiled
        else moe
    )
    with torch.no_grad():
        assert function(x, *rest).all()
    with pytest.raises(Exception, match=r"under torch\.no_grad"):
        function(x, *rest)


@each_device
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("compiled", [False, True])
def test_autocast(device, dtype, compiled):
    a, b, offs = operands("2x3", (16, 8, 8), [3, 14], torch.float32, device)
    function = (
        torch.compile(grouped_mm, fullgraph=True, backend="aot_eager") if compiled else grouped_mm
    )
    with torch.autocast(device, dtype):
        out = function(a.half(), b.requires_grad_(), offs=offs)
        assert grouped_mm(a.double(), b.double(), offs=offs).dtype == torch.float64
    assert out.dtype == dtype
    assert_equal(out, exact := loop(a, b, offs=offs))
    assert_equal(*(torch.autograd.grad(y.sum(), b)[0] for y in (out, exact)))


@each_device
def test_inductor_compiles_one_graph_for_any_count_of_rows(device):
    compiled = torch.compile(grouped_mm, fullgraph=True, dynamic=True)
    for rows, stance in (20, "default"), (33, "fail_on_recompile"):
        a, b, offs = operands("2x3", (rows, 8, 16), [3, 3, rows - 2], torch.float16, device)
        leaves = a.requires_grad_(), b.requires_grad_()
        with torch.compiler.set_stance(stance):
            found = compiled(a, b, offs=offs)
        exact, grad = loop(a, b, offs=offs), whole(found.shape, found.dtype, device)
        assert_equal(found, exact)
        ours = torch.autograd.grad(found, leaves, grad)
        torch.testing.assert_close(
            ours, torch.autograd.grad(exact, leaves, grad.double()), rtol=0, atol=0
        )


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("transform", ["jacrev", "jacfwd"])
def test_torch_func(transform):
    a, b, offs = operands("2x3", (4, 2, 3), [1, 3], torch.float64, "cpu")
    jacobian = getattr(torch.func, transform)
    for argnums in 0, (0, 1):
        found, exact = (
            jacobian(lambda a, b, f=f: f(a, b, offs=offs), argnums)(a, b)
            for f in (grouped_mm, loop)
        )
        torch.testing.assert_close(found, exact, rtol=0, atol=0)


def test_a_tangent_survives_compilation():
    a, b, offs = operands("2x3", (4, 2, 3), [1, 3], torch.float32, "cpu")

    @torch.compile(backend="aot_eager")
    def value_and_tangent(a):
        return torch.func.jvp(lambda a: grouped_mm(a, b, offs=offs), (a,), (a,))

    for found in value_and_tangent(a):
        assert_equal(found, loop(a, b, offs=offs))


def test_tracers_and_meta_tensors_see_the_operator():
    from torch.fx.experimental.proxy_tensor import make_fx

    a, b, offs = operands("2x3", (6, 5, 4), [2, 6], torch.float32, "cpu")
    traced = make_fx(lambda a, b, offs: grouped_mm(a, b, offs=offs))(a, b, offs)
    assert_equal(traced(a + 1, b, offs - 1), loop(a + 1, b, offs=offs - 1))
    assert grouped_mm(a.to("meta"), b.to("meta"), offs=offs.to("meta")).shape == (6, 5)


@needs_gpu
def test_a_graph_of_forward_and_backward_replays_with_new_offsets():
    a, b, offs = operands("2x3", (200, 72, 40), [50, 120, 200], torch.bfloat16, "cuda")
    leaves, grad = (a.requires_grad_(), b.requires_grad_()), whole((200, 72), a.dtype, "cuda")

    def step():
        out = grouped_mm(a, b, offs=offs)
        return out.detach(), *torch.autograd.grad(out, leaves, grad)

    graph, outputs = captured(step)
    for ends in [0, 131, 177], [200, 200, 200], [1, 2, 3]:
        offs.copy_(torch.tensor(ends))
        graph.replay()
        exact = loop(a, b, offs=offs)
        expected = exact, *torch.autograd.grad(exact, leaves, grad.double())
        for found, wanted in zip(outputs, expected, strict=True):
            assert_equal(found, wanted)
