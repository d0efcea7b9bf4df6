# Right: no two ranks share a line, under Open MPI and with no MPI, and none of many lines is lost or cut.
halves='printf "first half, "; sleep 1; echo second half'
for mpi in openmpi none; do
    [ "$(condor-dedicated run -N 4 --mpi $mpi -- sh -c "$halves" | grep -cx 'first half, second half')" = 4 ] || exit
done
[ "$(condor-dedicated run -N 4 --mpi mpich -- seq 300000 | sort -n | uniq -c | grep -c '^ *4 ')" = 300000 ]
