#!/bin/sh
# Starts DAGMan for a sweep of parallel tasks, and is its nodes' PRE and POST script.
# Written by `condor-dedicated sweep`.
log=sweep.dag.nodes.log

case $1 in
start) # CLUSTER OPTION...
    # Older schedds can crash when one of several idle parallel jobs starts. Later ones get a few, as each
    # job may need a negotiation cycle, but not all: other users' jobs would wait behind them.
    case $(condor_version) in
    *'$CondorVersion: '2[5-9].* | *'$CondorVersion: '[3-9][0-9].*) old= idle=4 ;;
    *) old=yes idle=1 ;;
    esac
    # A schedd runs this again after its own restart. It may then never schedule the parallel jobs that were
    # idle, nor reach those that were running. So they are removed, and DAGMan submits them anew.
    [ ! -e $log ] || (
        unset CONDOR_INHERIT CONDOR_PRIVATE_INHERIT
        running="DAGManJobId == $2 && JobStatus == 2"
        # Older schedds crash if a job that they try to reach has left the queue, or if its slots are reused.
        [ ! "$old" ] || condor_qedit -constraint "$running" RemoteHosts '""' LeaveJobInQueue true
        condor_rm -constraint "DAGManJobId == $2 && JobStatus != 4"
    ) >&2
    rm -f turn
    export _CONDOR_DAGMAN_MAX_JOBS_IDLE=$idle _CONDOR_DAGMAN_MAX_PRE_SCRIPTS=1
    shift 2
    exec condor_dagman "$@"
    ;;
before) # NODE
    # DAGMan submits before it reads its log, so it exceeds its limit by one whenever two nodes are ready.
    # A node therefore gets ready only when DAGMan has had the time to see the one before submitted.
    [ "$_CONDOR_DAGMAN_MAX_JOBS_IDLE" = 1 ] || exit 0
    while [ -e turn ] && read -r _ size <turn && ! tail -c "+$((size + 1))" $log | grep -q '^000 '; do
        sleep 1
    done
    [ ! -e turn ] || sleep 2
    echo "$2 $(wc -c <$log)" >turn
    exit 0
    ;;
after) # NODE EXIT_CODE. 1 has DAGMan try again, and 2 does not.
    ! grep -qs "^$2 " turn || rm -f turn
    case $3 in
    0) exit 0 ;;
    -*) exit 1 ;; # removed, or not submitted
    *) exit 2 ;;
    esac
    ;;
esac
