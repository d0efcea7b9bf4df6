# Right: three rounds of two ranks, as with HTCondor's own script. ~/openmpi prints its world's size.
# Got: node 1 skips a round, and node 0 waits for it until the timeout.
condor-dedicated wrappers w; cp ~/openmpi prog
printf '#!/bin/sh\nfor round in 1 2 3; do ./openmpiscript ./prog 0; done\n' > loop.sh; chmod +x loop.sh
condor_submit <<'X'
universe = parallel
executable = loop.sh
transfer_input_files = w/openmpiscript, prog
should_transfer_files = yes
machine_count = 2
output = out.$(Node)
log = log
queue
X
condor_wait -wait 170 log && [ "$(grep -o size=2 out.0 | wc -l)" = 6 ]
