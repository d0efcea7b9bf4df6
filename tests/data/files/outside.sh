# Right: a folder that is sent, one that is linked, scratch beside the folder and an active venv all work.
mkdir -p job/skipped case far; echo 7 > case/input; ln -s ../far job/results; echo skipped/ > job/.batchignore
python3 -m venv --without-pip env; echo 'print("mine")' > "$(echo env/lib/python*/site-packages)/mine.py"
. env/bin/activate; cd job
cat > job.sh <<'END'
#!/bin/bash -e
[ ! -e skipped ]
srun sh -c 'python3 -c "import mine" > results/$SLURM_PROCID'
mkdir ../scratch; cp ../case/input ../scratch; cd ../scratch
srun cat input > ../case/output
rm input
END
condor-dedicated batch --wait -N 2 --send ../case job.sh &&
    [ "$(cat ../far/* ../case/output | xargs)" = "mine mine 7 7" ] && [ "$(ls | grep -c condor_mpirun)" = 0 ]
