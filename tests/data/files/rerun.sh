# Right: a second run's result has the name, and the first's is kept. A changed input is replaced.
echo 0 > count
for n in 1 2; do
    condor-dedicated run -N 1 --mpi none -i count -e N=$n -- sh -c 'echo $N | tee result >> count' 2> said || exit
done
[ "$(cat result result.~1~ count | xargs)" = "2 1 0 1 2" ] && grep -q 'kept as result.~1~' said &&
    condor-dedicated history | grep -q 'kept as result.~1~'
