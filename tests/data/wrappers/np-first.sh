# Right: two ranks, as with HTCondor's own script.  Got: exit 125, with advice that fails too.
condor-dedicated wrappers w; cp ~/openmpi prog
condor_submit <<'X'
universe = parallel
executable = w/openmpiscript
arguments = -np 2 prog 0
transfer_input_files = prog
should_transfer_files = yes
machine_count = 2
output = out.$(Node)
log = log
queue
X
condor_wait -wait 170 log && [ "$(grep -o size=2 out.0 | wc -l)" = 2 ]
