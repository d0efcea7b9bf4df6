/* The tests' MPI program. Rank 0 prints "size N sum S", and the first argument says what else happens:
 *
 *   (none)          nothing
 *   show VAR...     each rank writes rank.N: host, folder, ranks that share its memory, then each variable
 *   arguments ...   each rank writes its other arguments to arguments.N, each ended by a NUL
 *   stdin           each rank copies its input to stdin.N
 *   exit CODE       the last rank exits with CODE after MPI_Finalize
 *   quit CODE       the last rank exits with CODE while the others wait for it
 *   abort CODE      the last rank calls MPI_Abort
 *   crash           the last rank dies of SIGSEGV
 *   write MIB       the last rank writes big.dat
 *   wait            each rank creates "waiting", and waits until its node has a file "go"
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *own(const char *stem, int rank) {
    char name[64];
    sprintf(name, "%s.%d", stem, rank);
    return fopen(name, "w");
}

static int neighbours(void) {
    int count = 0;
#if MPI_VERSION >= 3
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &count);
#endif
    return count;
}

int main(int argc, char **argv) {
    const char *mode;
    int number, rank, size, one, sum, last, i;
    static char text[1 << 20];
    FILE *file = NULL;

    MPI_Init(&argc, &argv); /* only now does MPICH 1 give the other ranks their arguments */
    mode = argc > 1 ? argv[1] : "";
    number = argc > 2 ? atoi(argv[2]) : 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    one = rank + 1;
    last = one == size;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (sum != size * (size + 1) / 2) MPI_Abort(MPI_COMM_WORLD, 99);
    if (rank == 0) printf("size %d sum %d\n", size, sum);
    fflush(stdout);

    if (!strcmp(mode, "show")) {
        file = own("rank", rank);
        gethostname(text, 256);
        fprintf(file, "host=%s\n", text);
        fprintf(file, "folder=%s\nneighbours=%d\n", getcwd(text, 4096), neighbours());
        for (i = 2; i < argc; i++) fprintf(file, "%s=%s\n", argv[i], getenv(argv[i]) ? getenv(argv[i]) : "");
    } else if (!strcmp(mode, "arguments")) {
        file = own("arguments", rank);
        for (i = 2; i < argc; i++) fwrite(argv[i], 1, strlen(argv[i]) + 1, file);
    } else if (!strcmp(mode, "stdin")) {
        file = own("stdin", rank);
        while ((i = fread(text, 1, sizeof text, stdin)) > 0) fwrite(text, 1, i, file);
    } else if (!strcmp(mode, "write") && last) {
        file = fopen("big.dat", "w");
        for (i = 0; i < number; i++) fwrite(memset(text, i, sizeof text), 1, sizeof text, file);
    } else if (!strcmp(mode, "wait")) {
        fclose(fopen("waiting", "w"));
        while (access("go", F_OK)) usleep(100000);
        unlink("waiting");
    }
    if (file) fclose(file);

    MPI_Barrier(MPI_COMM_WORLD);
    if (last && !strcmp(mode, "quit")) exit(number);
    if (last && !strcmp(mode, "abort")) MPI_Abort(MPI_COMM_WORLD, number);
    if (last && !strcmp(mode, "crash")) signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    /* A rank that talks to a dead one fails too, and may be heard of first. */
    if (!strcmp(mode, "quit") || !strcmp(mode, "crash")) pause();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return last && !strcmp(mode, "exit") ? number : 0;
}
