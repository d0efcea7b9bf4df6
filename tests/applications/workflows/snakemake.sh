# Right: the workflow's good jobs make their files, the bad one is reported, and Ctrl-C cancels what runs.
export PYTHONPATH=/opt/tools
cat > Snakefile <<'X'
rule total:
    input: expand("square.{n}", n=[2, 3])
    output: "total"
    shell: "cat {input} > {output}"
rule square:
    output: "square.{n}"
    shell: "echo $(({wildcards.n} * {wildcards.n})) $SLURMD_NODENAME > {output}"
rule bad:
    output: "bad"
    shell: "exit 3"
rule endless:
    output: "endless"
    shell: "sleep 600"
X
# The nodes get this folder, but not the source cache in ~/.cache.
snakemake='python3 -m snakemake --shared-fs-usage input-output persistence software-deployment sources
    --executor slurm --jobs 3 --slurm-init-seconds-before-status-checks 5'
$snakemake --keep-going total bad 2>&1 | tee said
grep -q "failed, SLURM status is: 'FAILED'" said || exit
[ "$(cut -c 1-6 total | xargs)" = '4 exec 9 exec' ] || exit
env --default-signal $snakemake endless &
until job=$(squeue -h --me -t R -o %i) && [ "$job" ]; do sleep 1; done
kill -INT $!; wait
sacct -nP -j "$job" -o State | grep CANCELLED
