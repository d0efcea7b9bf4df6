# Right: two tasks on two hosts take one core of each. Four nodes on three hosts are listed as three hosts.
condor-dedicated batch --wait -N 2 -o apart --wrap 'srun sh -c "echo \$(hostname) \$(grep ^Cpus.= \$_CONDOR_MACHINE_AD)"'
[ "$(sort -u apart | grep -c 'Cpus = 1$')" = 2 ] || exit
condor-dedicated batch --wait -N 4 -o shared --wrap 'scontrol show hostnames | sort | uniq -d; srun true && echo $SLURM_NNODES'
[ "$(cat shared)" = 4 ]
