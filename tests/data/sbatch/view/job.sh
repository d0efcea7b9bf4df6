#!/bin/bash
mkdir seen
view/look.sh script < /dev/null
umask 027; ulimit -Sn 900
echo text | srun --mpi=none view/look.sh srun
srun --mpi=none --exact -N1 -n1 -r $((SLURM_NNODES - 1)) -J last view/look.sh last < /dev/null
if [ "$SLURM_GPUS_ON_NODE" = 2 ]; then
    srun --mpi=none --exact -N1 -n1 -w "$SLURMD_NODENAME" --gres=gpu:1 view/look.sh one-gpu < /dev/null
    srun --mpi=none --exact -N1 -n1 -w "$SLURMD_NODENAME" --gres=none view/look.sh no-gpu < /dev/null
    srun --mpi=none --exact -N1 -n2 -w "$SLURMD_NODENAME" --gpu-bind=map_gpu:1,0 view/look.sh bound < /dev/null
fi
echo text | mpirun --bind-to none view/look.sh mpirun
