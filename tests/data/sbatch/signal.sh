#!/bin/bash
#SBATCH --nodes=2 --ntasks=2
#SBATCH --time=2
#SBATCH --signal=B:USR1@115

trap 'echo "time is nearly up"; kill -USR1 $step' USR1
srun bash -c 'trap "echo saved > state.$SLURM_PROCID; exit" USR1; while :; do sleep 0.2; done' 2> /dev/null &
step=$!
wait $step
wait $step
cat state.*
exit 85
