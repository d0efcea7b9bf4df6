# A script watches a step that runs on its other node, and ends it by writing a stop file, as VASP users do.
# Right: the script sees the step's progress, and the step sees the file, as both do when the step is on node 0;
# or the output says that this needs a shared file system.
cat > solver.sh <<'X'
for i in $(seq 30); do echo "step $i" >> progress; [ -e STOP ] && { echo "stopped on request"; exit; }; sleep 1; done
X
cat > job.sh <<'X'
#!/bin/bash
#SBATCH --nodes=2
srun -N1 -n1 -w "$(scontrol show hostnames | sed -n "${WHICH:-2}p")" sh solver.sh &
sleep 12; echo "watched: $(tail -n 1 progress)"
touch STOP; wait
X
condor-dedicated batch --wait job.sh
grep -q 'shared file system' slurm-*.out || { grep -q '^watched: step' slurm-*.out && grep -q 'stopped on request' slurm-*.out; }
