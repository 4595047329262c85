"""Draws the figures of `race --json` and `analytics --json` as an SVG chart: a row for each workload, and a mark for each engine."""

import argparse
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path

Figures = dict[str, float | None]
Rows = dict[str, dict[str, float]]

WORKLOADS = {
    "lookup_1": "One key",
    "lookup_1000": "1,000 keys",
    "lookup_composite": "Lists on a composite key",
    "join_100k": "Join with 100,000 keys",
    "plan_warm": "One key, 4.89 million files",
    "wide_filter": "Filter on a wide table",
    "merge_scan": "Merge-on-read scan",
    "top_n": "Ten largest orders",
}
SUITES = {"tpch": "TPC-H", "tpcds": "TPC-DS", "events": "Web events"}
# Shapes as well as colours tell the engines apart. The last is drawn on top.
MARKS = {
    "Fastest Paimon reader": '<rect x="-5" y="-5" width="10" height="10" fill="#d55e00"/>',
    "DuckDB on plain Parquet": '<path d="M0-6 6 5H-6z" fill="#009e73"/>',
    "Heap table": '<circle r="4.5" fill="white" stroke="#555" stroke-width="2"/>',
    "paimon_fdw": '<circle r="6.5" fill="#0060c0"/>',
}
WIDTH, LEFT, RIGHT, TOP, ROW = 860, 200, 770, 84, 26


def times(figures: Figures) -> dict[str, float]:
    """The milliseconds of each mark that the workload has."""
    readers = [figure for name in ("java", "rust", "pypaimon") if (figure := figures.get(name))]
    found = (min(readers, default=None), figures.get("duckdb"), figures.get("heap"), figures.get("fdw"))
    return {name: figure for name, figure in zip(MARKS, found, strict=True) if figure}


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{content}</text>'


def mark(name: str, x: float, y: float) -> str:
    return f'<g transform="translate({x:.1f} {y:.0f})">{MARKS[name]}</g>'


def draw_section(title: str, rival: str, rows: Rows, top: float, x_of: Callable[[float], float]) -> Iterator[str]:
    """The figure at the right of a row says how many times as fast as the rival paimon_fdw is."""
    yield text(16, top + 14, title, 'font-weight="bold"')
    yield text(WIDTH - 16, top + 14, f"Against: {rival}", 'text-anchor="end" font-size="11" fill="#555"')
    for index, (label, row) in enumerate(rows.items(), 1):
        y, ours, theirs = top + ROW * (index + 0.4), row["paimon_fdw"], row[rival]
        yield text(16, y + 4, label)
        yield f'<path d="M{x_of(ours):.0f} {y:.0f}H{x_of(theirs):.0f}" stroke="#b8cfe8" stroke-width="3"/>'
        yield from (mark(name, x_of(figure), y) for name, figure in row.items())
        ratio = theirs / ours
        yield text(WIDTH - 16, y + 4, f"{ratio:,.{int(ratio < 10)}f}×", 'text-anchor="end" font-weight="bold"')


def draw(sections: list[tuple[str, str, Rows]]) -> Iterator[str]:
    exponents = [math.log10(figure) for *_, rows in sections for row in rows.values() for figure in row.values()]
    low, high = math.floor(min(exponents)), math.ceil(max(exponents))
    bottom = TOP + ROW * sum(len(rows) + 1 for *_, rows in sections)

    def x_of(milliseconds: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(milliseconds) - low) / (high - low)

    size = f'viewBox="0 0 {WIDTH} {bottom + 30}" width="{WIDTH}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#222">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield text(16, 26, "Time of warm queries on one core. Left is faster.", 'font-size="16" font-weight="bold"')
    x = 24.0
    for name in reversed(MARKS):
        yield mark(name, x, 52) + text(x + 13, 56, name)
        x += 50 + 6.8 * len(name)
    for exponent in range(low, high + 1):
        x, label = x_of(10**exponent), f"{10**exponent:g} ms" if exponent < 3 else f"{10 ** (exponent - 3)} s"
        yield f'<path d="M{x:.0f} {TOP}V{bottom}" stroke="#e3e3e3"/>'
        yield text(x, bottom + 18, label, 'text-anchor="middle" fill="#555"')
    top = TOP
    for title, rival, rows in sections:
        yield from draw_section(title, rival, rows, top, x_of)
        top += ROW * (len(rows) + 1)
    yield "</svg>"


def suite_row(name: str, path: Path) -> tuple[str, dict[str, float]]:
    queries = json.loads(path.read_text())["queries"].values()
    totals: Figures = {engine: sum(query[engine] for query in queries) for engine in ("duckdb", "fdw")}
    return f"{SUITES[name]}, {len(queries)} queries", times(totals)


def main() -> None:
    parser = argparse.ArgumentParser(prog="chart", description=__doc__)
    parser.add_argument("race", type=Path, help="the figures of race")
    parser.add_argument("svg", type=Path)
    for name in SUITES:
        parser.add_argument(f"--{name}", type=Path, metavar="JSON", help="the figures of that suite")
    arguments = parser.parse_args()

    race = json.loads(arguments.race.read_text())
    workloads = {label: times(race[name]) for name, label in WORKLOADS.items() if name in race}
    suites = dict(suite_row(name, path) for name in SUITES if (path := getattr(arguments, name)))
    sections = [("One query", "Fastest Paimon reader", workloads), ("A whole suite", "DuckDB on plain Parquet", suites)]
    arguments.svg.write_text("\n".join(draw([section for section in sections if section[2]])) + "\n")


if __name__ == "__main__":
    main()
