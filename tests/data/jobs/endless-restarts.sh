# Right: a job that fails on its node at every start is given up or held, although nothing follows it.
job=$(condor-dedicated run -N1 --mpi none --detach --submit-line 'transfer_output_files = missing' true)
for _ in $(seq 400); do case $(condor_q $job -af JobStatus) in '' | 5) break ;; esac; sleep 1; done
condor-dedicated history $job | tee history
condor_rm $job
grep -q 'given up after\| held ' history
