#!/usr/bin/env bash
# Sets wqjax up and runs every check. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh dev
.venv/bin/ruff check .
.venv/bin/ruff format --check .
.venv/bin/mypy
.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
