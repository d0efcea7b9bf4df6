# Right: best.txt holds 10 or 17, the other is kept too, and the clash is told.
printf 1 > best.txt
condor-dedicated batch --wait --array 0,7 --wrap 'sleep $((20 + SLURM_ARRAY_TASK_ID)); printf 1$SLURM_ARRAY_TASK_ID > best.txt'
grep -H . best.txt*
grep -qx '1[07]' best.txt && grep -qx 10 best.txt* && grep -qx 17 best.txt*
