"""What becomes of each option of srun within a job."""

HONOURED = (
    "chdir cpu-bind cpus-per-gpu cpus-per-task distribution error exact exclude exclusive export "
    "external-launcher gpu-bind gpus gpus-per-node gpus-per-task gres help immediate input job-name jobid "
    "kill-on-bad-exit label mem mem-per-cpu mem-per-gpu mpi multi-prog no-kill nodefile nodelist nodes "
    "ntasks ntasks-per-gpu ntasks-per-node open-mode output overcommit overlap preserve-env propagate pty "
    "quiet relative signal time tres-bind tres-per-task unbuffered usage version wait whole"
)
IGNORED = {
    "account bb bbf begin cluster-constraint clusters comment consolidate-segments constraint context "
    "contiguous core-spec deadline delay-boot dependency extra hold licenses mail-type mail-user mcs-label "
    "mem-update mincpus nice oversubscribe parsable partition power prefer priority qos reboot reservation "
    "resources segment spread-job spread-segments stepmgr switches thread-spec time-min tmp use-min-nodes "
    "wckey": "the job has its nodes already",
    "accel-bind cores-per-socket extra-node-info gres-flags hint mem-bind ntasks-per-core ntasks-per-socket "
    "sockets-per-node threads-per-core": "HTCondor does not choose cores and devices by where they lie",
    "acctg-freq bcast-exclude compress cpu-freq debugger-test disable-status gpu-freq msg-timeout network "
    "oom-kill-step profile quit-on-interrupt resv-ports send-libs slurmd-debug threads treewidth verbose": (
        "HTCondor has nothing of the kind"
    ),
}
REFUSED = {
    "async": "end the line with &",
    "bcast": "the job's folder is on every node already, and sbcast copies a file elsewhere",
    "container container-id runtime": "give batch --container, with an Apptainer image",
    "prolog epilog": "run that in the script, before or after srun",
    "task-prolog task-epilog": "give srun a script that runs that, and the program",
    "gpus-per-socket": "use --gpus-per-node",
    "het-group": "choose the step's nodes with -r and -N, or with -w",
    "ignore-signals": "put `trap '' SIGNAL` into a script that runs the program",
    "interactive": "use --pty",
    "x11": "no display is forwarded; condor_ssh_to_job -X JOB does that for node 0",
    "no-allocate test-only uid gid": "leave it out",
    "wait-for-children": "give srun a script that ends with `wait`",
}
