# Right: a held array waits, loses the task that is cancelled meanwhile, and runs the others once released.
job=$(sbatch --parsable --hold -a 1-3 --wrap 'touch ran.$SLURM_ARRAY_TASK_ID') || exit
scancel "${job}_2"
[ "$(squeue -h -j "$job" -o '%i %r')" = "${job}_[1,3] JobHeldUser" ] || exit
scontrol release "$job"
while [ "$(squeue -h -j "$job")" ]; do sleep 1; done
[ "$(echo ran.*)" = 'ran.1 ran.3' ]
