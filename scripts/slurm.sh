#!/usr/bin/env bash
# One wqjax run over several nodes, with a task for each GPU. --out must be on storage that all nodes see.
# Usage: sbatch --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 scripts/slurm.sh train study.yaml --out run
#SBATCH --job-name wqjax
#SBATCH --requeue
#SBATCH --signal TERM@60
set -euo pipefail
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export WQJAX_COORDINATOR="$first_node:$((20000 + SLURM_JOB_ID % 10000))"
srun --kill-on-bad-exit wqjax "$@"
