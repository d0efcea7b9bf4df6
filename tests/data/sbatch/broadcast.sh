#!/bin/bash --login
#SBATCH --nodes=2 --ntasks-per-node=2
#SBATCH --time=1-00:10:00     # a day and ten minutes
#SBATCH --job-name spread
set -e

local=/tmp/hello.$SLURM_JOB_ID
sbcast --force --compress hello "$local"
srun "$local" 2 | sort
sbcast input.txt "$local" 2> /dev/null || echo "it is not replaced"
srun --ntasks="$SLURM_NNODES" --ntasks-per-node=1 rm "$local"

own=$(scontrol show job "$SLURM_JOB_ID" | awk -F= '/Command=/ {print $2}')
head -n 1 "$own" | cut -c 1-11
scontrol -o show jobid "$SLURM_JOB_ID" | grep -oE '\b(JobName|JobState|TimeLimit|Num(Nodes|CPUs|Tasks))=\S+'
