# Right: where all jobs share one account, no credential that the job does not name goes to the node.
export HOME=$PWD API_TOKEN=made-up-$$ MESH=fine
mkdir -p .kube .config/gh; for f in .netrc .kube/config .config/gh/hosts.yml .bash_history; do echo "made-up-$$" > $f; done
condor-dedicated batch --wait --wrap 'echo "mesh $MESH"; { env | grep "made-up-[0-9]"; grep -rls "made-up-[0-9]" . "$_CONDOR_SCRATCH_DIR"; } | sed "s/^/leaked /"'
grep -qx "mesh fine" slurm-*.out && ! grep -q ^leaked slurm-*.out
