#!/usr/bin/env bash
# One run on the GPUs of several nodes, a rank for each:  sbatch gpu.sbatch CASE.yaml [OPTION]...
# Near the time limit it saves a checkpoint and exits 75; submit it again to go on.
#SBATCH --job-name=echelon-gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
# Not --gpus-per-task, which hides a node's other GPUs from NCCL.
#SBATCH --gpus-per-node=4
# Set-up runs on the CPUs, so the ranks share all of them. Or give --cpus-per-task in place of this.
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@120
set -u

# In a job array, %a in an argument is the task's number, as in Slurm's own file names.
if [[ -v SLURM_ARRAY_TASK_ID ]]; then set -- "${@//"%a"/$SLURM_ARRAY_TASK_ID}"; fi

trap : TERM # Slurm sends this one to the ranks as well
cpus=${SLURM_CPUS_PER_TASK:-$((SLURM_CPUS_ON_NODE / SLURM_NTASKS_PER_NODE))}
srun --mpi=pmix --kill-on-bad-exit=1 --cpus-per-task="$cpus" \
  "${ECHELON:-echelon}" run "$@" --set backend=cuda
