#!/bin/bash
#SBATCH --nodes=2
#SBATCH --exclusive

echo "$SLURM_JOB_CPUS_PER_NODE"
scontrol show hostnames > hosts
srun -l sh -c 'echo "node $SLURM_NODEID of $SLURM_NNODES"; cat' <<< "to all" | sort
srun --ntasks-per-node=2 -o task-%t.txt sh -c 'echo "$SLURM_LOCALID of $SLURM_NTASKS"'
mpiexec.mpich -f hosts -ppn 3 ./hello-mpich | wc -l
sort -o hosts hosts
