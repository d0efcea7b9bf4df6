# The program's own output fills the disk. Right: the job is not started again, and leaves the queue.
cd "$(mktemp -d -p /tiny)"; trap 'rm -rf "$PWD"' EXIT
job=$(condor-dedicated run --detach -N 1 --mpi none seq 2000000)
for i in $(seq 150); do [ "$(condor_q $job -af JobStatus)" ] || break; sleep 1; done
condor-dedicated history $job | grep 'no space is left' && [ "$(condor_history $job -af NumJobStarts)" = 1 ]
