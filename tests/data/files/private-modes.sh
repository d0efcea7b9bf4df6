# Right: the submitter's umask and the job's own modes hold.
umask 002
condor-dedicated batch --wait -o group/out --wrap 'echo s > group/f'
[ "$(stat -c %a group group/out group/f | xargs)" = "775 664 664" ] || exit
umask 077
condor-dedicated batch --wait --wrap 'echo s > result; mkdir -m 700 private; echo s > private/f'
condor-dedicated run -N 1 --mpi none --output-dir r -- sh -c 'mkdir -m 700 private; echo s > private/f'
[ "$(stat -c %a result slurm-*.out private r/private | xargs)" = "600 600 700 700" ]
