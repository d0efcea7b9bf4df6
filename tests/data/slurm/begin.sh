# Right: the job starts no sooner than --begin says.
soonest=$(($(date +%s) + 12))
sbatch --wait --begin=now+12 --wrap 'date +%s > began' && [ "$(cat began)" -ge "$soonest" ]
