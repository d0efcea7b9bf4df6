#!/bin/bash
#SBATCH --job-name=two-steps
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=00:10:00
#SBATCH --partition=all
#SBATCH --mail-type=NONE

echo "$SLURM_JOB_NAME: $SLURM_NTASKS tasks on $SLURM_JOB_NUM_NODES nodes, $SLURM_TASKS_PER_NODE"
[ "${SLURM_JOB_UID:?}:${SLURM_JOB_GID:?}" = "$(id -u):$(id -g)" ] && echo "as myself, on a ${SLURM_CLUSTER_NAME:+named} cluster"
srun ./hello | sort
mpirun ./hello 2 | sort
mpirun -np 3 ./hello 5 | sort
mpiexec.mpich -n "$SLURM_NTASKS" ./hello-mpich | sort
srun hostname | sort -u | wc -l
