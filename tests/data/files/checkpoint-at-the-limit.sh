# Right: the last complete checkpoint outlives the time limit.
echo 'if [ ! -e state ]; then echo complete-$((6 * 7)) > state; exit 85; fi; printf half > state; sleep 60' > steps.sh
condor-dedicated run -N 1 --mpi none --checkpoint state --time 0:12 -i steps.sh -- sh steps.sh
[ $? = 124 ] && grep -qr complete-42 .
