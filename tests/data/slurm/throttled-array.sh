# Right: each task starts within seconds of the one before.
timeout 75 sbatch --wait --array 1-4%1 --wrap 'touch done.$SLURM_ARRAY_TASK_ID' && [ -e done.4 ]
