# The script is kept in one folder and changes to the case in another, which it cleans and runs.
# Right: it runs in the case's folder, or batch refuses it; either way the script's own folder is not cleaned.
mkdir -p scripts cases/hill; echo 7 > cases/hill/input; echo precious > scripts/log.notes
cat > scripts/job.sh <<'X'
#!/bin/bash
#SBATCH --nodes=2
cd ../cases/hill
rm -f log.*
srun cat input > log.run
X
(cd scripts; condor-dedicated batch --wait job.sh); status=$?
[ -s scripts/log.notes ] && { [ $status = 125 ] || [ "$(xargs < cases/hill/log.run)" = "7 7" ]; }
