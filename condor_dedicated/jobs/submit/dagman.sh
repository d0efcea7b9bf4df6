#!/bin/sh
# Starts DAGMan for a job's tasks, and is their PRE and POST script. Written by condor-dedicated.
own=$(cd "${0%/*}" && pwd)
log=$own/job.dag.nodes.log turn=$own/turn

recover() { (cd / && exec PYTHON -m condor_dedicated recover "$own" "$@") >&2; }

case $1 in
start) # CLUSTER OPTION...
    # A schedd runs this again after its own restart, which may have stranded some tasks.
    [ ! -e "$log" ] || recover "$2"
    rm -f "$turn"
    export CONDOR_DEDICATED_JOB="$2" # DAGMan has no macro for its own number
    shift 2
    exec condor_dagman "$@"
    ;;
before) # NODE
    # DAGMan submits before it reads its log, so it exceeds its limit by one whenever two nodes are ready.
    # A node therefore gets ready only when DAGMan has had the time to see the one before submitted.
    while [ -e "$turn" ] && read -r _ size <"$turn" && ! tail -c "+$((size + 1))" "$log" | grep -q '^000 '; do
        sleep 1
    done
    [ ! -e "$turn" ] || sleep 2
    echo "$2 $(wc -c <"$log")" >"$turn"
    exit 0
    ;;
after) # NODE EXIT_CODE. 1 has DAGMan try again, and 2 does not.
    ! grep -qs "^$2 " "$turn" || rm -f "$turn"
    case $3 in
    0) exit 0 ;;
    -1001) exit 1 ;; # it could not be submitted
    -*) recover "$CONDOR_DEDICATED_JOB" --node "$2" && exit 1 ;; # it was removed
    esac
    exit 2
    ;;
esac
