# launchers.md and results.md allow one output file for all nodes of a launcher's job.
# Right: doctor has nothing against it.  Got: the output is whole, but doctor warns of output-collision, and exits 1.
condor-dedicated wrappers w; cp ~/openmpi prog
cat > job.sub <<'X'
universe = parallel
executable = w/openmpiscript
arguments = prog 0
transfer_input_files = prog
machine_count = 2
output = out
error = err
log = log
+ParallelShutdownPolicy = "WAIT_FOR_ALL"
queue
X
condor-dedicated doctor --submit-file job.sub > said; cat said
condor_submit job.sub && condor_wait -wait 170 log && [ "$(grep -o size=2 out | wc -l)" = 2 ] && ! grep -q output-collision said
