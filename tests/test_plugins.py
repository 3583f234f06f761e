"""Plugins found through entry points, each set of them in a process of its own."""

import textwrap

import pytest
from support import run_python

PRELUDE = """
import ckreg
from ckreg import factory, ops
from ckreg.plugin import *
from ckreg_xdl import TABLE, XdlGemm
"""
OFFER = """
@ckreg.hookimpl
def ckreg_instances(op, arch):
    return Kind.expand(op, "extra", arch, {rows} if arch.name == "gfx942" else {{}})
"""
BROKEN = {
    "import": ("raise ImportError('no such card')", "loading raised ImportError: no such card"),
    "exit": ("raise SystemExit(3)", "loading raised SystemExit"),
    "hook": ("@ckreg.hookimpl\ndef ckreg_instances(op):\n yield 1 / 0", "ZeroDivisionError"),
    "hook signature": ("@ckreg.hookimpl\ndef ckreg_instances(gpu): ...", "'gpu'"),
    "hook name": ("@ckreg.hookimpl\ndef ckreg_instance(op): ...", "unknown hook"),
    "rubbish": ("@ckreg.hookimpl\ndef ckreg_instances():\n return [7]", "7, which is no Instance"),
    "twins": (
        "Kind = XdlGemm" + OFFER.format(rows="{'half': TABLE['half'] * 2}"),
        "2 instances are named extra_",
    ),
    "cost": (
        "class Kind(XdlGemm):\n def cost(self, *_): raise KeyError('oops')"
        + OFFER.format(rows="TABLE"),
        "KeyError: 'oops'",
    ),
    "operation": (
        "@ckreg.hookimpl\ndef ckreg_operations():\n return [Operation('grouped_gemm', 0, 0)]",
        "another plugin defines grouped_gemm",
    ),
}
ASK = """
import warnings, ckreg
from ckreg import factory, ops
sizes = dict(m=[64], n=[64], k=[64])
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for arch in "gfx942", "gfx942", "gfx1201":
        print("chose", factory.select(ops.GroupedGemm(**sizes, dtype="f16"), arch).backend)
print("warned", len(caught))
try:
    factory.select(ops.GroupedGemm(**sizes, dtype="i32"), "gfx942")
except ckreg.NoInstanceError as error:
    print(error)
"""


def install(folder, source):
    (folder / "extra_plugin.py").write_text(PRELUDE + textwrap.dedent(source))
    info = folder / "extra_plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra-plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[ckreg]\nextra = extra_plugin\n")
    return {"PYTHONPATH": str(folder)}


def test_a_plugins_instances_compete(tmp_path):
    source = "class Kind(XdlGemm):\n def cost(self, *_): return 0" + OFFER.format(rows="TABLE")
    printed = run_python(ASK, **install(tmp_path, source))
    assert printed.count("chose extra") == 2
    assert "warned 0" in printed


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_plugin_breaks_only_itself(tmp_path, fault):
    source, message = BROKEN[fault]
    printed = run_python(ASK, **install(tmp_path, source))
    assert printed.count("chose") == 3
    assert "chose extra" not in printed
    assert "warned 1" in printed
    assert message in printed.partition("Plugin extra is broken: ")[2]


def test_disabled_plugins_are_not_imported_and_are_named():
    printed = run_python(
        ASK + "import sys; print('ckreg_xdl' in sys.modules)", CKREG_DISABLE="XDL, wmma"
    )
    assert printed.count("chose tile") == 3
    assert "Plugin wmma is disabled by CKREG_DISABLE" in printed
    assert printed.endswith("False\n")


def test_a_misspelt_name_in_ckreg_disable_is_an_error():
    with pytest.raises(AssertionError, match=r"CKREG_DISABLE: 'xld'.*Valid names: cpu, tile"):
        run_python(ASK, CKREG_DISABLE="xld")
