"""Simulate, load, train and score at the paper's size and beyond, with time and peak memory by stage.

usage: scale.py [--people N]... [--work DIR]

The floor is one bare DuckDB read of the same CSV files, in a process of its own: every value parsed into its type, and
none kept. `copy` also writes them to Parquet, unchecked. Ten times the paper's size needs about 20 GB of disk.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import admitrisk, measure, print_table

PAPER = 185_000
FLOOR = """
import duckdb, sys
for path in sys.argv[1:]:
    duckdb.execute("SELECT count(COLUMNS(*)) FROM read_csv(?)", [path]).fetchall()
"""
COPY = """
import duckdb, sys
for path in sys.argv[2:]:
    duckdb.read_csv(path).write_parquet(sys.argv[1])
"""


def stages(people, work):
    data, store = work / "data", ["--store", work / "store"]
    yield "simulate", admitrisk("simulate", data, "--people", people, "--end", "2026-12-31")
    files = [path for path in data.glob("*.csv") if path.name != "truth.csv"]
    yield "floor", measure(sys.executable, "-c", FLOOR, *files)
    yield "copy", measure(sys.executable, "-c", COPY, work / "copy.parquet", *files)
    yield "load", admitrisk("load", data, *store)
    yield "train", admitrisk("train", "hospitalization", "--out", work / "model", *store)
    yield "score", admitrisk("score", work / "model", "--as-of", "2027-01-01", "--out", work / "list.csv", *store)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--people", type=int, action="append")
    parser.add_argument("--work", type=Path, help="where to put the files, which are removed afterwards")
    given, first = parser.parse_args(), {}
    for people in given.people or [PAPER, 10 * PAPER]:
        runs = {}
        with tempfile.TemporaryDirectory(dir=given.work) as work:
            for stage, run in stages(people, Path(work)):
                print(f"{stage}: {run.seconds:.1f} s, {run.megabytes:,.0f} MB", file=sys.stderr, flush=True)
                runs[stage] = run
        first, trained = first or runs, runs["train"].result
        print(
            f"{people:,} simulated people, {sum(runs['load'].result['rows'].values()):,} rows loaded; "
            f"{trained['rows']:,} cohort rows, AUC {trained['auc']:.3f}, slope {trained['calibration_slope']:.2f}, "
            f"intercept {trained['calibration_intercept']:.2f}"
        )
        print_table(
            ["Stage", "Seconds", "Times the floor", "Times the first size", "Peak MB"],
            [
                (
                    stage,
                    f"{run.seconds:.1f}",
                    f"{run.seconds / runs['floor'].seconds:.1f}",
                    f"{run.seconds / first[stage].seconds:.1f}",
                    f"{run.megabytes:,.0f}",
                )
                for stage, run in runs.items()
            ],
        )


if __name__ == "__main__":
    main()
