# Right: each job of a chain starts soon after its condition holds, or never; the watcher then leaves.
first=$(condor-dedicated batch --wrap 'sleep 5; exit 3')
never=$(condor-dedicated batch -d afterok:$first --wrap 'touch never')
rescue=$(condor-dedicated batch -d afternotok:$first --wrap 'touch rescued')
last=$(condor-dedicated batch -d afterok:$rescue,afterany:$never --wrap 'ls > seen')
timeout 240 condor-dedicated attach $last || exit
condor-dedicated attach $never; [ $? = 125 ] && condor-dedicated history $never | grep not-run || exit
[ "$(grep -c 'never\|rescued' seen)" = 1 ] && grep rescued seen
