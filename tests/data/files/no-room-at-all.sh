# The disk fills while the job runs. Right: the job ends with the cause. /full is a tmpfs of 4 MiB.
cd "$(mktemp -d -p /full)"; trap 'rm -rf "$PWD"' EXIT
echo precious > input
job=$(condor-dedicated batch --wrap 'echo begun; sleep 5; seq 100000; seq 100000 > result; rm input')
until grep -qs begun slurm-*.out; do sleep 1; done
cat /dev/zero > filler
for i in $(seq 90); do [ "$(condor_q $job -af JobStatus)" ] || break; sleep 1; done
condor-dedicated history $job | grep -i "no space" && [ "$(condor_history $job -af ExitCode)" = 125 ] && [ -s input ]
