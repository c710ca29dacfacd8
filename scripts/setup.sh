#!/usr/bin/env bash
# Installs this checkout into .venv. Arguments are extras, such as dev or cuda.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -d .venv ] || "${PYTHON:-python3}" -m venv .venv
extras=$(IFS=,; echo "$*")
.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable ".${extras:+[$extras]}"
