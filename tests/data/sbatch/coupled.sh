#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks=4

mpirun.mpich -np 1 ./hello-mpich 10 : -np 3 ./hello-mpich 1 | sort
mpiexec.mpich -n 2 ./hello-mpich 10 application : -n 2 ./hello-mpich 1 application | sort
cat > tasks.conf <<END
0      echo leader
1-2    echo worker %t, number %o
*      echo last
END
srun --label --multi-prog tasks.conf | sort
