/* Prints a sum over all ranks, each of which gives its argument, or 1. With "fail", the last rank exits 3. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, size, sum, flag, *application, mine = argc > 1 ? atoi(argv[1]) : 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &application, &flag);
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    char more[80] = "", line[160];
    if (argc > 2 && !strcmp(argv[2], "application")) sprintf(more, ", application %d", flag ? *application : -1);
    if (argc > 2 && !strcmp(argv[2], "threads")) sprintf(more, ", %.9s threads", getenv("OMP_NUM_THREADS"));
    sprintf(line, "rank %d of %d: sum %d%s\n", rank, size, sum, more);
    fputs(line, stdout); /* in one piece, as MPICH leaves stdout unbuffered */
    MPI_Finalize();
    return argc > 2 && !strcmp(argv[2], "fail") && rank == size - 1 ? 3 : 0;
}
