# Two nodes write their parts of one file, as with MPI-IO. Right: the whole file, or no exit 0.
! condor-dedicated run -N 2 --mpi none -- sh -c 'printf $RANK | dd of=field.dat bs=1 seek=$RANK conv=notrunc status=none' ||
    [ "$(cat field.dat)" = 01 ]
