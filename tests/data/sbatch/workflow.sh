#!/bin/bash
#SBATCH --nodes=2 --ntasks=4
#SBATCH --output=logs/%x.log
set -euo pipefail
cd "$SLURM_SUBMIT_DIR"

mkdir -p run/parts
cp "$1" run/input
cd run
for round in 1 2; do
    echo "round $round" > label
    srun bash -c 'echo "$(cat "$0") $(cat input) $SLURM_PROCID" > parts/$SLURM_PROCID' "$PWD/label"
    cat parts/* >> all
done
for node in 0 1; do srun -N1 -n1 -r $node bash -c 'echo "node $0" >> done' $node; done
sort -o done done
rm -r parts input
mv "../$1" ../used.txt
wc -l < all
