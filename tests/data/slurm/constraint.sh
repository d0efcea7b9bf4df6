# Right: --requirements stands in for a constraint that no host advertises, as the refusal says.
printf '#!/bin/sh\n#SBATCH --constraint="[gen8|gen9]"\nhostname\n' > job.sh
sbatch job.sh 2>&1 | grep -e --requirements || exit
sbatch --wait --constraint 'gen8|FileTransfer' job.sh || exit  # every slot has HasFileTransfer
condor-dedicated batch --wait --requirements true job.sh
