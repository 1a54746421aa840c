#!/bin/sh
# Installs admitrisk with every extra into .venv, and runs the tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
scripts/install.sh
# Modules are compiled on first use, and the many commands that the tests start need those copies.
unset PYTHONDONTWRITEBYTECODE
# Two workers fill two cores, so each keeps to one thread.
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 exec .venv/bin/python -m pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder "$@"
