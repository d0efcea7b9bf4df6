# Right: a script can read its own output file.
condor-dedicated batch --wait -o run.log --wrap 'echo "energy = -1.5"; sleep 3; grep energy run.log > energy.txt; true'
grep -q energy energy.txt
