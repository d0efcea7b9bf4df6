#!/bin/bash
# Writes all that this process can see of itself to seen/NAME.TASK, as lines of NAME=VALUE.
{
    env -0 | tr '\n\0' ' \n'
    echo "umask=$(umask)"
    for limit in c d f l n s t u v; do echo "ulimit -$limit=$(ulimit -S$limit)"; done
    echo "nice=$(nice)"
    echo "user=$(id -un)"
    echo "host=$(hostname -s)"
    echo "folder=${PWD##*/}"
    echo "nproc=$(nproc)"
    echo "cpus=$(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)"
    echo "input=$(cat)"
    echo "commands=$(for name in srun sbcast scontrol; do type -t $name; done | xargs)"
    echo "hosts=$(scontrol show hostnames | xargs)"
} > "seen/$1.${OMPI_COMM_WORLD_RANK-$SLURM_PROCID}"
