# Right: --requirements stands in for a constraint that no host advertises, as the refusal says.
printf '#!/bin/sh\n#SBATCH --constraint="[gen8|gen9]"\nhostname\n' > job.sh
condor-dedicated batch --wait --requirements true job.sh
