#!/usr/bin/env bash
# One wqjax run over several nodes, with a task for each GPU. --out must be on storage that all nodes see.
# Usage: sbatch --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 scripts/slurm.sh train study.yaml --out run
#SBATCH --job-name wqjax
#SBATCH --requeue
#SBATCH --open-mode append
#SBATCH --signal B:USR1@120
set -euo pipefail
nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
# The last node looks the first one up, since a node may resolve its own name to a loopback address.
address=$(srun --nodes 1 --ntasks 1 --nodelist "$(tail -n 1 <<<"$nodes")" getent ahostsv4 "$(head -n 1 <<<"$nodes")" |
  awk 'NR == 1 { print $1 }')
export WQJAX_COORDINATOR="$address:$((20000 + SLURM_JOB_ID % 10000))"

# --requeue covers preemption and node failure alone. Near the time limit, the tasks save and the job queues again.
requeue() {
  scancel --signal TERM "$SLURM_JOB_ID"
  wait "$tasks" || scontrol requeue "$SLURM_JOB_ID"
  exit
}
trap requeue USR1
srun --kill-on-bad-exit wqjax "$@" &
tasks=$!
wait "$tasks"
