#!/usr/bin/env bash
# Runs a case on CPUs and on GPUs, and fails unless the two results have the same bits:
#   sbatch validate.sbatch CASE.yaml [OPTION]...
#SBATCH --job-name=echelon-validate
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
# Set-up runs on the CPUs, so the ranks share all of them. Or give --cpus-per-task in place of this.
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@120
set -eu

# In a job array, %a in an argument is the task's number, as in Slurm's own file names.
if [[ -v SLURM_ARRAY_TASK_ID ]]; then set -- "${@//"%a"/$SLURM_ARRAY_TASK_ID}"; fi

cpus=${SLURM_CPUS_PER_TASK:-$((SLURM_CPUS_ON_NODE / SLURM_NTASKS_PER_NODE))}
echelon=${ECHELON:-echelon}
folder=${ECHELON_VALIDATION_DIR:-validation-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+/$SLURM_ARRAY_TASK_ID}

# Slurm sends this one to the ranks as well. The shell waits for them, and then starts nothing more.
trap 'exit 75' TERM

# With one folder for both, the GPU run would go on from the CPU run's checkpoint.
for backend in cpu cuda; do
  srun --mpi=pmix --kill-on-bad-exit=1 --cpus-per-task="$cpus" "$echelon" run "$@" \
    --set backend=$backend --set output=result.h5 --output-dir "$folder/$backend"
done
srun --mpi=pmix "$echelon" compare "$folder/cpu/result.h5" "$folder/cuda/result.h5"
