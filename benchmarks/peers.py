"""admitrisk beside its peers on DE-SynPUF, from the raw files, in one run.

usage: peers.py [--meds-tab PYTHON] [--pyhealth PYTHON] [--repeats N]

Each peer runs from an environment of its own, made as the head of its requirements file in ../shared/peers says. One
that is not given is left out. The short jobs are run N times, and their median time is reported.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

from measuring import SHARED, admitrisk, measure, print_table

SYNPUF, PEERS = SHARED / "data" / "synpuf", SHARED / "peers"
ADMISSION = ["hospitalization", "--index-date", "2009-04-01", "--index-date", "2009-07-01", "--claims-lag", 0]
# The stays and sizes of PyHealth's job: discharges through 2010-12-01, layers of 128, batches of 256, two threads.
STAYS = [
    "readmission",
    "--until",
    "2010-12-02",
    "--complete-through",
    "2010-12-31",
    "--outcome",
    "any",
    "--claims-lag",
    0,
]
SIZES = ["embedding=128", "hidden=128", "batch=256", "threads=2", "epochs=5", "patience=5"]


def versions(python, *packages):
    ask = "import sys, importlib.metadata as m; print(*(f'{p} {m.version(p)}' for p in sys.argv[1:]), sep=', ')"
    return measure(python, "-c", ask, *packages).output.strip()


def ours(folder):
    load = admitrisk("load", SYNPUF, "--store", folder / "store")
    train = admitrisk("train", *ADMISSION, "--model", "boosted", "--store", folder / "store", "--out", folder / "model")
    return load.seconds + train.seconds, max(load.megabytes, train.megabytes), train.result


def whole(*command):
    run = measure(*command)
    return run.seconds, run.megabytes, run.result


def admission(work, meds_tab, repeats):
    jobs = {"admitrisk load and train --model boosted": [], "bare script": []}
    for repeat in range(repeats):
        jobs["admitrisk load and train --model boosted"].append(ours(work / str(repeat)))
        jobs["bare script"].append(whole(sys.executable, Path(__file__).with_name("bare_script.py"), SYNPUF))
    if meds_tab:
        name = versions(meds_tab, "es-aces", "meds-tab")
        jobs[name] = [whole(meds_tab, PEERS / "meds_tab_job.py", SYNPUF, work / "meds-tab")]
    times = {name: median(run[0] for run in runs) for name, runs in jobs.items()}
    own = next(iter(times.values()))
    print_table(
        ["Job", "Seconds", "Against admitrisk", "Peak MB", "Rows", "Test AUC"],
        [
            (
                name,
                f"{times[name]:.1f}",
                f"{times[name] / own:.2f}",
                f"{max(run[1] for run in runs):,.0f}",
                f"{runs[0][2]['rows']:,}",
                f"{runs[0][2]['auc']:.4f}",
            )
            for name, runs in jobs.items()
        ],
    )


def epoch_seconds(model, work):
    """Wall time from the end of one epoch to the end of the next, validation included, as PyHealth's job counts it."""
    words = ["train", *STAYS, "--model", model, "--store", work / "0" / "store", "--out", work / model]
    command = [sys.executable, "-m", "admitrisk", *map(str, words), *(f"--set={size}" for size in SIZES)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        lines = [(time.perf_counter(), line) for line in process.stdout]
    if process.returncode:
        sys.exit("".join(line for _, line in lines))
    ends = [moment for moment, line in lines if line.startswith("Epoch")][:5]
    auc = next(line.split()[1] for _, line in lines if line.startswith("AUC"))
    return mean(after - before for before, after in pairwise(ends)), auc


def readmission(work, pyhealth):
    peer = measure(pyhealth, PEERS / "pyhealth_job.py", SYNPUF, work / "pyhealth").result
    rows = []
    for model, theirs in (("gru", "rnn"), ("retain", "retain")):
        (seconds, auc), other = epoch_seconds(model, work), peer["seconds"][f"{theirs}_train"] / 5
        rows.append(
            (model, f"{seconds:.2f}", f"{other:.2f}", f"{other / seconds:.1f}", auc, f"{peer['auc'][theirs]:.3f}")
        )
    print_table(
        ["Model", "Seconds an epoch", versions(pyhealth, "pyhealth"), "Times faster", "AUC", "PyHealth's AUC"], rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--meds-tab", type=Path)
    parser.add_argument("--pyhealth", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        admission(Path(folder), given.meds_tab, given.repeats)
        if given.pyhealth:
            readmission(Path(folder), given.pyhealth)
