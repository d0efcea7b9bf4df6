#!/bin/sh
#SBATCH -n 3

srun sh -c '[ $SLURM_PROCID = 0 ] && sleep 2; echo "task $SLURM_PROCID"; exit $SLURM_PROCID' > tasks 2> /dev/null
echo "srun: $?"
sort -o tasks tasks
srun -n 9 true 2> /dev/null || echo "too many: $?"
set -e
srun ./hello 1 fail > /dev/null 2>&1
echo "not reached"
