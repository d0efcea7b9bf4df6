# Right: each call and the script itself find what the call before has written, and mpirun's options work.
condor-dedicated wrappers w; cp ~/mpich prog
cat > steps.sh <<'X'
#!/bin/sh -e
./mp2script -genv WORD made sh -c './prog 0; echo $WORD > first.$PMI_RANK'
./mp2script -n 1 ./prog 0
./mp1script -np 2 sh -c './prog 0; cat first.$PMI_RANK'
cat first.$_CONDOR_PROCNO > last.$_CONDOR_PROCNO
X
chmod +x steps.sh
condor_submit <<'X'
universe = parallel
executable = steps.sh
transfer_input_files = w/mp1script, w/mp2script, prog
should_transfer_files = yes
machine_count = 2
output = out.$(Node)
error = err.$(Node)
log = log
+ParallelShutdownPolicy = "WAIT_FOR_ALL"
queue
X
condor_wait -wait 170 log; cat err.*
[ "$(sort out.0 | uniq -c | xargs)" = "2 made 1 size=1 4 size=2" ] && [ "$(cat last.0 last.1 | xargs)" = "made made" ]
