# Right: the folder's own environment is used.
python3 -m venv --without-pip .venv; echo 'print("mine")' > "$(echo .venv/lib/python*/site-packages)/mine.py"
printf '#!/bin/bash\nsource .venv/bin/activate\nsrun python3 -c "import mine"\n' > job.sh
condor-dedicated batch --wait -N 2 job.sh
[ "$(grep -c '^mine' slurm-*.out)" = 2 ]
