# Right: the name of the current folder, and of a sweep's, stays text in a DAG and in a dependency.
mkdir -p "it's \"5\", \$HOME; 100% #1" && cd it* || exit
sweep=$(condor-dedicated sweep -N1 --mpi none --each s=1 --output-dir 'o "u" t, $x' echo {s}) &&
condor-dedicated batch --array 1-2 --dependency "afterok:$sweep" --wait --wrap 'cat o*/*/stdout' &&
[ "$(cat slurm-*.out)" = "1
1" ]
