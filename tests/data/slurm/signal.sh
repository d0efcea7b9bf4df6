# Right: scancel's signal reaches the steps, or with -b the script, and the job goes on.
cat > job.sh <<'X'
#!/bin/bash
trap 'echo script >> heard' USR1
srun bash -c 'trap "echo step > step; exit" USR2; echo ready; while sleep 0.2; do :; done' &
until [ -e heard ] && [ -e step ]; do sleep 0.2; done
X
job=$(sbatch --parsable -t 3 -o out job.sh) || exit
until grep -qs ready out; do sleep 1; done
scancel --signal=USR2 "$job" && scancel -b -s USR1 "$job" || exit
while [ "$(squeue -h -j "$job")" ]; do sleep 1; done
[ "$(cat heard step)" = $'script\nstep' ] && [ "$(sacct -nP -j "$job" -o State)" = COMPLETED ]
