#!/bin/sh
# Stands in for Hydra's and Open MPI's mpiexec: it has the agent start the ranks of each line of the host file.
agent=${PRTE_MCA_plm_ssh_agent-}
while [ $# -gt 1 ]; do
    case $1 in
    -launcher-exec) agent=$2 ;;
    -f | -machinefile | --hostfile) hosts=$2 ;;
    --fail) exit 9 ;;
    --crowd) crowd=condor-node-0 ;;
    --hang) exec sleep 900 ;;
    esac
    shift
done
rank=0
while IFS=': =' read -r host first second; do
    [ "$host" = localhost ] && host=condor-node-0
    host=${crowd:-$host} line=
    for _ in $(seq "${second:-$first}"); do
        line="$line PMI_RANK=$rank OMPI_COMM_WORLD_RANK=$rank $1 &"
        rank=$((rank + 1))
    done
    "$agent" "$host" "$line wait" </dev/null &
done <"$hosts"
wait
