/* Each rank adds its number to an allreduce. Rank 1 then goes wrong in the way that the argument names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Abort(int, int), MPI_Barrier(int), helper(void);
int MPI_Comm_rank(int, int *), MPI_Comm_size(int, int *), MPI_Allreduce(const void *, void *, int, int, int, int);
enum { MPI_INT = 0x4c000405, MPI_SUM = 0x58000003, MPI_COMM_WORLD = 0x44000000 };

int main(int count, char **words) {
    const char *fault = count > 1 ? words[1] : "";
    char folder[MAX_PATH], name[40], input[40] = "";
    int rank, size, sum = 0;
    if (!strcmp(fault, "never-joins") && !strcmp(getenv("PMI_RANK"), "1")) return 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("rank %d of %d: ", rank, size);
    fflush(stdout);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    GetCurrentDirectoryA(sizeof folder, folder);
    fgets(input, sizeof input, stdin);
    printf("sum %d, %d, [%s] in %s\n", sum, helper(), input, folder);
    fflush(stdout);
    CreateDirectoryA("results", NULL);
    sprintf(name, "results\\%d", rank);
    fclose(fopen(name, "w"));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && !strcmp(fault, "fails")) return 17;
    if (rank == 1 && !strcmp(fault, "leaves")) return 0;
    if (rank == 1 && !strcmp(fault, "aborts")) MPI_Abort(MPI_COMM_WORLD, 23);
    if (*fault) Sleep(INFINITE);
    return MPI_Finalize();
}
