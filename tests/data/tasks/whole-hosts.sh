# Right: --exclusive has the memory for all the cores that it gets, and --exclusive=user takes no whole host.
size='echo $(sed -n "s/^\(Cpus\|Memory\) = //p" $_CONDOR_MACHINE_AD)'
condor-dedicated batch --write user.sub --exclusive=user --wrap "$size" 2>&1 | grep ignored && grep -x 'request_cpus = 1' user.sub || exit
SBATCH_MEM_PER_CPU=512 condor-dedicated batch --wait --exclusive -o whole --wrap "$size"
[ "$(cat whole)" = "4 2048" ]
