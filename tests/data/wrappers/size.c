/* Each rank prints the size of its world, and exits with the argument. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int one = 1, size;
    MPI_Init(&argc, &argv);
    MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("size=%d\n", size);
    MPI_Finalize();
    return atoi(argv[1]);
}
