# Right: a job submits two more, and the second waits for the first.
cat > job.sh <<'X'
#!/bin/bash
one=$(sbatch --parsable --wrap 'echo first > first.txt')
sbatch --dependency=afterok:$one --wrap 'cat first.txt > second.txt'
X
sbatch --wait job.sh || exit
for _ in $(seq 100); do [ -s second.txt ] && break; sleep 1; done
grep -q first second.txt
