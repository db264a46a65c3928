#!/usr/bin/env bash
# One run on CPUs:  sbatch cpu.sbatch CASE.yaml [OPTION]...
# Near the time limit it saves a checkpoint and exits 75; submit it again to go on.
#SBATCH --job-name=echelon
#SBATCH --ntasks=8
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@120
set -u

# In a job array, %a in an argument is the task's number, as in Slurm's own file names.
if [[ -v SLURM_ARRAY_TASK_ID ]]; then set -- "${@//"%a"/$SLURM_ARRAY_TASK_ID}"; fi

# With --cpus-per-task, each rank has threads. Some releases of srun do not inherit that option.
if [[ -v SLURM_CPUS_PER_TASK ]]; then export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK; fi
# Or ECHELON_LAUNCHER=mpirun.
read -ra launcher <<<"${ECHELON_LAUNCHER:-srun --mpi=pmix --kill-on-bad-exit=1}"

# A shell runs its traps only between commands, so the solver goes into the background.
"${launcher[@]}" "${ECHELON:-echelon}" run "$@" --set backend=cpu &
solver=$!
# Slurm's TERM may reach this shell alone. It goes on as USR1, after which mpirun kills no rank.
trap 'kill -USR1 "$solver" 2>/dev/null' USR1 TERM
while kill -0 "$solver" 2>/dev/null; do wait "$solver"; done
wait "$solver"
