#!/bin/bash
#SBATCH --array=1-5:2%1
#SBATCH --output=out_%A_%3a.txt
#SBATCH --ntasks=1 --cpus-per-task=2
#SBATCH --mem=200

line=$(sed -n "${SLURM_ARRAY_TASK_ID}p" input.txt)
echo "task $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT, to $SLURM_ARRAY_TASK_MAX by $SLURM_ARRAY_TASK_STEP: $line"
srun ./hello "$SLURM_ARRAY_TASK_ID"
echo "one more" >> count.txt
[ "$SLURM_ARRAY_TASK_ID" != 3 ] || exit 7
