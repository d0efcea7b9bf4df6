# Right: aftercorr pairs the tasks of two arrays, and a job can wait for one task.
first=$(sbatch --parsable -a 1-3 --wrap 'touch first.$SLURM_ARRAY_TASK_ID; [ $SLURM_ARRAY_TASK_ID != 2 ]') || exit
second=$(sbatch --parsable -a 1-3 -d "aftercorr:$first" --wrap 'cp first.$SLURM_ARRAY_TASK_ID second.$SLURM_ARRAY_TASK_ID')
never=$(sbatch --parsable -d "afterok:${first}_2" --kill-on-invalid-dep=no --wrap true)
sbatch --wait -d "afterok:${first}_3,afterany:$second" --wrap true || exit
[ "$(echo second.*)" = 'second.1 second.3' ] || exit
[ "$(sacct -nP -j "$second" -o State | xargs)" = 'COMPLETED CANCELLED COMPLETED' ] || exit
[ "$(squeue -h -j "$never" -o %r)" = DependencyNeverSatisfied ] && scancel "$never"
