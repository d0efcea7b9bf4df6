#!/bin/sh
# Part of a sweep of parallel tasks. Written by `condor-dedicated sweep`.

# After each try of a task, with its exit code: 1 has DAGMan try again, and 2 does not.
if [ "$1" = after ]; then
    case $2 in
    0) exit 0 ;;
    -*) exit 1 ;; # removed or not submitted
    *) exit 2 ;;
    esac
fi

# A schedd starts this again after its own restart, and from release 24 never schedules the parallel jobs
# that were idle then. So they are removed, and DAGMan submits them anew.
if [ -e sweep.dag.nodes.log ]; then
    cluster=$1
    (unset CONDOR_INHERIT CONDOR_PRIVATE_INHERIT
    condor_rm -constraint "DAGManJobId == $cluster && JobStatus == 1") >&2
fi
shift
exec condor_dagman "$@"
