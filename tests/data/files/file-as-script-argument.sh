# A general script is given the program to run as its argument.
# Right: it runs, with no warning.
printf '#!/bin/sh\necho worked\n' > work.sh; chmod +x work.sh
printf '#!/bin/bash\nsrun "$@"\n' > job.sh
condor-dedicated batch --wait -N 2 job.sh ./work.sh 2> said; cat said
[ "$(grep -c ^worked slurm-*.out)" = 2 ] && ! grep -q file-not-transferred said
