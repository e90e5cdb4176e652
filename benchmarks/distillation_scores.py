"""Prints the scores of keywords and controls from a run of that card: python -m benchmarks.distillation_scores RUN"""

import sys
from pathlib import Path

import harness
from benchmarks.table import print_table
from harness.core.tables import span
from harness.scoring.folder import RunFolder


def main(folder):
    run = Path(folder)
    result = RunFolder.open(run).result
    metric = result.metrics[0]
    corrected = {frozenset(pair.systems): pair.better for pair in result.pairs}
    grids = {}
    for name, system in result.systems.items():
        if cell := system.settings.get("cell"):
            grids.setdefault(cell["of"], {}).setdefault(cell["levels"]["distil"], {})
            grids[cell["of"]][cell["levels"]["distil"]][cell["levels"]["distil.tokens"]] = name

    def score(name):
        found = result.systems[name].metrics[metric]
        return f"{found.value:.3f} ({span(found.low, found.high)})"

    def minus(a, b):
        found = harness.compare(run / a, run / b, [metric]).metrics[metric]
        shown = f"{found.difference:+.3f} ({span(found.low, found.high)})"
        return f"**{shown}**" if corrected[frozenset((a, b))] else shown

    for base, grid in grids.items():
        keywords, whole = grid["keywords"], f"{base}-whole"
        rows = [[name, *map(score, cells.values())] for name, cells in grid.items()]
        others = {name: cells for name, cells in grid.items() if cells is not keywords}
        if whole in result.systems:
            print(f"{whole}: {score(whole)}\n")
            others["the whole report"] = dict.fromkeys(keywords, whole)
        for name, cells in others.items():
            rows.append([f"keywords minus {name}", *(minus(keywords[size], cells[size]) for size in keywords)])
        rows.append(["paper minus head", *(minus(grid["paper"][size], grid["head"][size]) for size in keywords)])
        print_table([f"{base}, {metric}", *(f"{int(size):,} tokens" for size in keywords)], *rows)
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
