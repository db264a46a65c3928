#!/usr/bin/env bash
# One run on the GPUs of several nodes, a rank for each:  sbatch gpu.sbatch CASE.yaml [OPTION]...
# Near the time limit it saves a checkpoint and exits 75; submit it again to go on.
#SBATCH --job-name=echelon-gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
# Not --gpus-per-task, which hides a node's other GPUs from NCCL.
#SBATCH --gpus-per-node=4
# A second core for the thread that writes checkpoints.
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@120
set -u

# In a job array, %a in an argument is the task's number, as in Slurm's own file names.
if [[ -v SLURM_ARRAY_TASK_ID ]]; then set -- "${@//"%a"/$SLURM_ARRAY_TASK_ID}"; fi

trap : TERM # Slurm sends this one to the ranks as well
# Some releases of srun do not inherit --cpus-per-task.
srun --mpi=pmix --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  "${ECHELON:-echelon}" run "$@" --set backend=cuda
