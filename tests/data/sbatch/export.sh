#!/bin/bash
#SBATCH --export=KEPT,GIVEN=a:b
#SBATCH --chdir=sub
#SBATCH --account=physics
#SBATCH --output=../%u-%x.txt
#SBATCH --job-name="my job"
##SBATCH --nodes=9

echo "${KEPT-unset} ${GIVEN-unset} ${DROPPED-unset}"
echo "$(basename "$PWD"), with $# arguments: $*"
cat "$SLURM_SUBMIT_DIR/input.txt" | srun --export=ALL sh -c 'read -r line; echo "$GIVEN $line"'
#SBATCH --nodes=9
