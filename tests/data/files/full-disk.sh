# Right: the input or its complete replacement survives, and the job ends. /small is a tmpfs of 4 MiB.
cd "$(mktemp -d -p /small)"; trap 'rm -rf "$PWD"' EXIT
head -c 1000000 /dev/urandom > raw.dat; mkdir inbox; echo precious > inbox/notes.txt
timeout 100 condor-dedicated batch --wait --wrap 'cat raw.dat raw.dat raw.dat raw.dat raw.dat > big.dat && rm raw.dat; mv inbox done'
[ $? = 125 ] && [ -s raw.dat ] && grep -qr precious --include=notes.txt . && [ -z "$(find . -name ".condor_mpirun.*")" ] &&
    [ -z "$(condor_q -constraint "JobStatus <= 2 && Iwd == \"$PWD\"" -af ClusterId)" ]
