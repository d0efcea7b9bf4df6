# Right: all three lines are kept, and no file holds two tasks' documents.
cat > job.sh <<'X'
#!/bin/bash
LOG=progress.log
sleep 15
echo ok >> "$LOG"
echo "{\"task\": $SLURM_ARRAY_TASK_ID}" > result.json
sleep $((SLURM_ARRAY_TASK_ID * 2))
X
condor-dedicated batch --wait --array 1-3 job.sh
[ "$(cat progress.log* | wc -l)" = 3 ] && [ "$(wc -l < result.json)" = 1 ]
