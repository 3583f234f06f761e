"""`ckreg explain`: what would run, with no GPU and no arrays."""

import typer

from ckreg import devices, factory
from ckreg.cli import filters, problems
from ckreg.columns import columns


def explain(
    context: typer.Context,
    words: problems.Words = None,
    arch: filters.Arch = None,
    tp: problems.Tp = None,
    asks_help: problems.Help = False,
) -> None:
    """Rank the instances for a problem, or say what would run each problem of a file or a model."""
    problems.offer_help(context, words, asks_help)
    found = problems.read(words or (), arch, tp)
    rows, faults = [], []
    for problem, origin, own_arch in found:
        explanation = factory.explain(problem, arch or own_arch or devices.NATIVE)
        ranking = next((each for each in explanation.rankings if each.supported), None)
        if not origin:
            print(explanation)
            raise typer.Exit(0 if ranking else 1)
        if ranking is None:
            rows.append((origin, problem.op, "-", "no instance", "-"))
            faults.append(f"{origin}: {explanation}")
        else:
            name = ranking.supported[0][0].name
            rows.append((origin, problem.op, ranking.device.arch.name, name, ranking.origin))
    print(columns(("problem", "operation", "arch", "instance", "chosen by"), rows))
    where = f" on {arch}" * bool(arch) + f" at TP {tp}" * bool(tp)
    if faults:
        print(
            f"\n{faults[0]}\n\nNo: {len(faults)} of {len(rows)} problems have no instance{where}."
        )
        raise typer.Exit(1)
    print(f"Yes: all {len(rows)} problems have an instance{where}.")
