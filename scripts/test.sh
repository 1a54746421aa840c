#!/bin/sh
# Installs admitrisk with every extra into .venv, and runs the tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
[ -x .venv/bin/python ] || python3 -m venv .venv
.venv/bin/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev,neural,postgres,spark]"
# Modules are compiled on first use instead, and the many commands that the tests start need those copies.
unset PYTHONDONTWRITEBYTECODE
# Two workers fill two cores, so each keeps to one thread.
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 exec .venv/bin/python -m pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder "$@"
