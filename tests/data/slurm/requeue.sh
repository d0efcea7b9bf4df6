# Right: a script that requeues itself starts again under its number, and finds the files of its first run.
cat > job.sh <<'X'
#!/bin/bash
echo "$SLURM_JOB_ID ${SLURM_RESTART_COUNT:-0}" >> runs
[ "${SLURM_RESTART_COUNT:-0}" = 1 ] && exit
scontrol requeue "$SLURM_JOB_ID"
sleep 300
X
job=$(sbatch --parsable --wait job.sh) || exit
[ "$(cat runs)" = "$job 0"$'\n'"$job 1" ] && [ "$(sacct -nP -j "$job" -o State,Restarts)" = 'COMPLETED|1' ]
