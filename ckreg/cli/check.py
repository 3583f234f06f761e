"""`ckreg check`: the conformance kit as a command."""

import contextlib
from collections import Counter
from typing import Annotated, Any

import typer

from ckreg import devices, factory, registry
from ckreg.arch import USUAL_TARGETS
from ckreg.cli import build, filters
from ckreg.errors import ArgumentError, DeviceError, Error
from ckreg.instance import Instance
from ckreg.testing import kit
from ckreg.testing.place import Place, place_of


def check(
    backend: filters.Backend = None,
    arch: Annotated[
        str | None,
        typer.Option(help="If left out: this machine's, and two emulated ones if it has no GPU."),
    ] = None,
    op: Annotated[str | None, typer.Option(help="An operation; all of them if left out.")] = None,
    dtype: filters.DType = None,
    layout: filters.Layout = None,
    instance_index: Annotated[
        int, typer.Option(min=-1, help="Only this one, from 0, in each operation and architecture.")
    ] = -1,
    param_mask: Annotated[str, typer.Option(help="Bit i keeps case i, as in 0x5.")] = "-1",
    emulate: Annotated[bool, typer.Option("--emulate", help="Even if the GPU is here.")] = False,
) -> None:
    """Hold instances to the contract: on their device if it is here, else in the emulator."""
    try:
        mask = int(param_mask, 0)
    except ValueError:
        raise ArgumentError(f"--param-mask is a number such as 0x5, not {param_mask!r}.") from None
    known = registry.current()
    found: list[Instance[Any]] = []
    for target in [arch] if arch else _default_archs(emulate):
        for name in [op] if op else known.operations:
            each = factory.get_instances(
                name, arch=target, dtype=dtype, layout=layout, backend=backend
            )
            found += each if instance_index < 0 else each[instance_index : instance_index + 1]

    counts, places = Counter[str](), _places(found, emulate)
    with contextlib.suppress(Exception):  # Each instance will report its own.
        build.fill_cache(places)
    for position, (instance, place) in enumerate(places.items(), 1):
        # Ahead of the run, so that a crash leaves the name on the screen.
        label = f"[{position}/{len(places)}] {instance.op} {instance.name} {place.description}:"
        print(label, end=" ", flush=True)
        counts[_check_one(instance, place, mask)] += 1

    skipped = len(found) - counts["passed"] - counts["failed"]
    print(f"{counts['passed']} instances passed, {counts['failed']} failed, {skipped} were skipped")
    broken = [p for p in known.plugins.values() if p.error and backend in (None, p.name)]
    if not counts["passed"] + counts["failed"]:
        hint = "" if found else " No instance passes these filters; --arch names another target."
        raise Error("\n".join((f"Nothing ran.{hint}", *known.notes())))
    for plugin in broken:
        print(f"Plugin {plugin.name} is {plugin.status}")
    if counts["failed"] or broken:
        raise typer.Exit(1)


def _default_archs(emulate: bool) -> list[str]:
    local = [device.arch.name for device in devices.resolve(devices.NATIVE)]
    has_amd = any(name.startswith("gfx") for name in local)
    return [*local, *USUAL_TARGETS] if local == ["cpu"] or (emulate and not has_amd) else local


def _places(instances: list[Instance[Any]], emulate: bool) -> dict[Instance[Any], Place]:
    places, reasons = {}, Counter[str]()
    # Instances of one name mostly share a binary, which the emulator then decodes once.
    for instance in sorted(instances, key=lambda each: (each.arch, each.name)):
        try:
            places[instance] = place_of(instance, emulate)
        except DeviceError as error:
            reasons[f"{instance.backend} for {instance.arch}: {error}"] += 1
    for reason, count in reasons.items():
        print(f"Skipping {count} of {reason}")
    return places


def _check_one(instance: Instance[Any], place: Place, mask: int) -> str:
    with place.entered():
        report = kit.run_cases(instance, place.memory, lambda number, _: mask >> number & 1)
    if report.failures:
        print("FAILED")
        for failure in report.failures:
            print(f"  {failure}\n  {kit.reproduction(instance, failure, bool(place.emulated))}")
        if not place.memory.is_usable():
            raise DeviceError("The GPU has faulted, so the rest cannot run in this process.")
        return "failed"
    if not report.passed:
        print(f"skipped, {report.why_nothing_ran}")
        return "skipped"
    print(f"{report.passed} cases passed, {len(report.refusals)} refused")
    return "passed"
