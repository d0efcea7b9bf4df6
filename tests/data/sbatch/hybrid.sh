#!/bin/bash -l
#SBATCH -J hybrid
#SBATCH -N 2 -n 4   # two ranks a node
#SBATCH -c 2
#SBATCH --mem-per-cpu=256M
#SBATCH -o %x-%j.out
#SBATCH -e %x-%j.err

module use /opt/modules
module load site-mpi
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
echo "$SITE_MPI, $SLURM_CPUS_ON_NODE cores, $SLURM_MEM_PER_CPU MB each"
srun --cpu-bind=none ./hello 1 threads | sort
timeout 100 mpirun --map-by ppr:1:node -x OMP_NUM_THREADS=4 --bind-to none ./hello 1 threads | sort
echo "a warning" >&2
