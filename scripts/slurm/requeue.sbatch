#!/usr/bin/env bash
# A job that requeues itself until the case is done:  sbatch requeue.sbatch CASE.yaml [OPTION]...
#SBATCH --job-name=echelon
#SBATCH --ntasks=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# In a job array, %a in an argument is the task's number, as in Slurm's own file names.
if [[ -v SLURM_ARRAY_TASK_ID ]]; then set -- "${@//"%a"/$SLURM_ARRAY_TASK_ID}"; fi

most_requeues=50
# With --cpus-per-task, each rank has threads. Some releases of srun do not inherit that option.
if [[ -v SLURM_CPUS_PER_TASK ]]; then export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK; fi
# Or ECHELON_LAUNCHER=mpirun.
read -ra launcher <<<"${ECHELON_LAUNCHER:-srun --mpi=pmix --kill-on-bad-exit=1}"

# Keep `stop_after` a little below --time. It also makes Echelon refuse a case without
# `checkpoint`, which would start from the beginning every time.
"${launcher[@]}" "${ECHELON:-echelon}" run --set stop_after=3h55min "$@" &
solver=$!
ended_by_slurm=0
trap 'kill -USR1 "$solver"' USR1
# Slurm's TERM may reach this shell alone. It goes on as USR1, after which mpirun kills no rank.
trap 'ended_by_slurm=1; kill -USR1 "$solver" 2>/dev/null' TERM
while kill -0 "$solver" 2>/dev/null; do wait "$solver"; done
wait "$solver"
status=$?

# A cancelled job stays cancelled, and Slurm itself requeues one that it preempts.
if ((status == 75 && !ended_by_slurm && ${SLURM_RESTART_COUNT:-0} < most_requeues)); then
  # One task of an array has the array's own SLURM_JOB_ID, which would requeue them all.
  scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
fi
exit "$status"
