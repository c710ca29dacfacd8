#!/usr/bin/env bash
# Sets wqjax up and runs the demo.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh
.venv/bin/wqjax demo "$@"
