# Right: two workers compute, a failing task raises here, and scaling down cancels their jobs.
export PYTHONPATH=/opt/tools
cat > main.py <<'X'
import operator, os
from dask.distributed import Client
from dask_jobqueue import SLURMCluster

with SLURMCluster(cores=1, memory="1GB", walltime="00:10:00") as cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2, timeout=200)
    assert sum(client.gather(client.map(operator.neg, range(100)))) == -4950
    assert isinstance(client.submit(operator.truediv, 1, 0).exception(), ZeroDivisionError)
    print(*client.run(lambda: os.environ["SLURM_JOB_ID"]).values(), sep=",")
X
jobs=$(python3 main.py) || exit
while [ "$(squeue -h --me)" ]; do sleep 1; done
[ "$(sacct -nP -j "$jobs" -o JobName,State | grep -cE '^dask-worker\|(CANCELLED|COMPLETED)')" = 2 ]
