"""Draws the profiler's times as bars."""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

from ckreg.errors import ArgumentError, Error
from ckreg.tuning.bench import Candidate
from ckreg.tuning.report import Report

MAX_PROBLEMS = 20
_MOST_BARS = 30


def require(path: str | os.PathLike[str], problems: int) -> None:
    """Raises now, and not after the timing, if the chart cannot be drawn."""
    try:
        from matplotlib.backend_bases import FigureCanvasBase
    except ImportError:
        raise Error("A chart needs matplotlib; run: pip install 'ckreg[plot]'") from None
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ArgumentError(f"A chart's name ends in .png, .svg or .pdf, unlike {path}.")
    if not Path(path).parent.is_dir():
        raise ArgumentError(f"Cannot write {path}: there is no such folder.")
    if problems > MAX_PROBLEMS:
        raise ArgumentError(f"A chart holds at most {MAX_PROBLEMS} problems, not {problems}.")


def draw(reports: Sequence[Report], path: str | os.PathLike[str]) -> None:
    require(path, len(reports))
    from matplotlib.figure import Figure

    timed = [[row for row in each.measurements if row.microseconds] for each in reports]
    if not any(timed):
        raise ArgumentError(f"Nothing was timed, so {path} was not drawn.")
    heights = [1.3 + 0.25 * len(rows[:_MOST_BARS]) for rows in timed]
    figure = Figure(figsize=(11, sum(heights)), layout="constrained")
    panels = figure.subplots(len(reports), squeeze=False, height_ratios=heights)[:, 0]
    for report, rows, axes in zip(reports, timed, panels, strict=True):
        bars = [(Candidate(*row[:2]), row.microseconds) for row in rows[:_MOST_BARS]]
        drawn = axes.barh(
            [str(candidate) for candidate, _ in bars],
            [time for _, time in bars],
            color=["C1" if candidate == report.chosen else "C0" for candidate, _ in bars],
        )
        axes.bar_label(drawn, fmt="%.1f", padding=3)
        axes.invert_yaxis()
        axes.margins(x=0.1, y=0.02)
        axes.set_xlabel("Microseconds. Orange is what a call runs now.")
        title = (
            report.title
            if len(report.title) < 200
            else f"{report.title[:100]} ... {report.title[-90:]}"
        )
        axes.set_title(textwrap.fill(title, 80), fontsize=10, loc="left", parse_math=False)
    try:
        figure.savefig(path)
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}.") from None
