"""Draws docs/performance.svg from the ratios in the tables of docs/performance.md."""

import re
from pathlib import Path

from matplotlib import pyplot, ticker

DOCS = Path(__file__).parent.parent / "docs"
SECTIONS = ("Lists of groups", "Experts layers", "Dense products")


def ratios(page: str, title: str) -> dict[str, float]:
    """A table has a last column of them, or one in brackets in each cell."""
    section = page.split(f"### {title}\n")[1].split("\n#")[0]
    header, _, *rows = (line.split("|")[1:-1] for line in re.findall(r"^\|.*", section, re.M))
    if header[-1].strip() == "Ratio":
        return {row[0].strip(): float(row[-1]) for row in rows}
    return {
        f"{row[0].strip()}, {column.split()[0]}": float(cell.partition("(")[2].strip(") "))
        for row in rows
        for column, cell in zip(header[1:], row[1:], strict=True)
    }


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    tables = {title: ratios(page, title) for title in SECTIONS}
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "ckreg", "font.size": 9}
    heights = [len(table) for table in tables.values()]
    figure, panels = pyplot.subplots(
        len(tables), figsize=(7, 8), height_ratios=heights, sharex=True, layout="constrained"
    )
    for panel, (title, table) in zip(panels, tables.items(), strict=True):
        colours = ["tab:blue" if ratio >= 1 else "tab:orange" for ratio in table.values()]
        bars = panel.barh(list(table), [x - 1 for x in table.values()], left=1, color=colours)
        panel.bar_label(bars, [f"{ratio:.2f}" for ratio in table.values()], padding=2)
        panel.axvline(1, color="black", linewidth=0.6)
        panel.set(title=title, xscale="log", xlim=(0.6, 16), ylim=(len(table) - 0.4, -0.6))
    panels[-1].set_xticks([1, 2, 4, 8], ["1x", "2x", "4x", "8x"])
    panels[-1].xaxis.set_minor_locator(ticker.NullLocator())
    panels[-1].set_xlabel("The fastest peer's time over ckreg's, on an H100")
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
