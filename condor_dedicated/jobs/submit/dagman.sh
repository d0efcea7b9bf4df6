#!/bin/sh
# Starts DAGMan for a job's tasks, and is their PRE and POST script. Written by condor-dedicated.
own=$(cd "${0%/*}" && pwd)
log=$own/job.dag.nodes.log turn=$own/turn

recover() { (cd / && exec PYTHON -m condor_dedicated recover "$own" "$@") >&2; }

case $1 in
start) # CLUSTER OPTION...
    # A schedd runs this again after its own restart, which may have stranded some tasks.
    [ ! -e "$log" ] || recover "$2"
    rm -rf "$turn" "$own/waking"
    export CONDOR_DEDICATED_JOB="$2" # DAGMan has no macro for its own number
    shift 2
    exec condor_dagman "$@"
    ;;
before) # NODE TAKES_TURNS. 4 has DAGMan ask again later.
    [ ! -e "$own/waiting/$2" ] || exit 4
    [ "$3" = 1 ] || exit 0
    # DAGMan submits before it reads its log, so it exceeds its limit by one whenever two nodes are ready.
    # A node therefore gets ready only when DAGMan has had the time to see the one before submitted.
    while [ -e "$turn" ] && read -r _ size <"$turn" && ! tail -c "+$((size + 1))" "$log" | grep -q '^000 '; do
        sleep 1
    done
    [ ! -e "$turn" ] || sleep 2
    echo "$2 $(wc -c <"$log")" >"$turn"
    exit 0
    ;;
after) # NODE EXIT_CODE WAKES. 1 has DAGMan try again, and 2 does not.
    # Some schedds overlook the task that DAGMan submits next. One call stands for all the ends of a second.
    if [ "$4" = 1 ] && mkdir "$own/waking" 2>/dev/null; then
        (sleep 1 && rmdir "$own/waking" && recover "$CONDOR_DEDICATED_JOB" --wake) &
    fi
    ! grep -qs "^$2 " "$turn" || rm -f "$turn"
    case $3 in
    0) exit 0 ;;
    -1001) exit 1 ;; # it could not be submitted
    -*) recover "$CONDOR_DEDICATED_JOB" --node "$2" && exit 1 ;; # it was removed
    esac
    exit 2
    ;;
esac
