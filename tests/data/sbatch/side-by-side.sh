#!/bin/bash
#SBATCH -N 2
#SBATCH --ntasks-per-node=2

# Each waits for the other to have started, so they must run at the same time.
meet() { ./meet.py "$1" "$first"; echo "$1 met the other on $SLURM_NTASKS tasks"; }
export -f meet
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export first
srun -N1 -n1 --exact -w "$first" bash -c 'meet server' > server.txt &
srun -N1 -n1 --exact -r1 bash -c 'meet client' > client.txt &
wait
for case in 1 2 3; do
    srun -N1 -n2 --exact -o case$case.txt ./hello $case &
done
wait
for case in 1 2 3; do sort -o case$case.txt case$case.txt; done
cat server.txt client.txt
