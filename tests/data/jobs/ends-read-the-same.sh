# Right: a time limit, a failure and a cancel have one state and one exit status in run, batch and sweep.
state() { condor-dedicated history --format json "$1" | sed -n 's/.*"state": "\(.*\)".*/\1/p' | sort -u; }
check() { # the state, the exit status, a program and its options
    want="$1 $2" program=$3; shift 3
    for kind in run array sweep parallel-sweep; do
        case $kind in
        run) job=$(condor-dedicated run -N1 --mpi none --detach "$@" sh -c "$program") ;;
        array) job=$(condor-dedicated batch --array 1 "$@" --wrap "$program") ;;
        sweep) job=$(condor-dedicated sweep --each s=1 --output-dir "out$((++n))" "$@" sh -c "$program" {s}) ;;
        *) job=$(condor-dedicated sweep -N1 --mpi none --each s=1 --output-dir "out$((++n))" "$@" sh -c "$program" {s}) ;;
        esac
        n=$((n + 1))
        if [ "$want" = "cancelled 130" ]; then
            until [ "$(state $job)" = running ]; do sleep 1; done
            while [ -d out$n ] && ! grep -rqs '^001 ' out$n/.sweep; do sleep 1; done; sleep 3
            condor-dedicated cancel $job
        fi
        condor-dedicated attach $job; code=$?
        while [ "$(condor_q $job -af ClusterId)" ]; do sleep 1; done
        [ "$(state $job) $code" = "$want" ] || { echo "$kind: $(state $job) $code, not $want"; exit 1; }
    done
}
check timeout 124 'sleep 300' -t 0:03
check failed 124 'exit 124'
check cancelled 130 'sleep 300'
