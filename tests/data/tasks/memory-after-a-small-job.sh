# Right: a job that names no memory does not inherit the claim of one that asked for little.
memory='sed -n "s/^Memory = //p" "$_CONDOR_MACHINE_AD"'
condor-dedicated run -N 1 -c 4 --memory 128 --mpi none true
[ "$(condor-dedicated run -N 1 -c 4 --ranks-per-node 1 --mpi none -- sh -c "$memory")" -ge 3072 ] || exit
condor-dedicated attach "$(condor-dedicated sweep --each s=1 --output-dir out -- sh -c "$memory" {s})"
[ "$(cat out/*/stdout*)" -ge 768 ]
