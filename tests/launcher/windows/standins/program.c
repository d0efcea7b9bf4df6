/* An MPI program that shows what it was given. Rank FAIL exits with STATUS; with NAP the others stay. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

int MPI_Init(int *, char ***), MPI_Finalize(void), helper(void);
int MPI_Allreduce(const void *, void *, int, int, int, int);
enum { MPI_INT = 0x4c000405, MPI_SUM = 0x58000003, MPI_COMM_WORLD = 0x44000000 };

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : ""; }

int wmain(int count, wchar_t **words) {
    int rank = atoi(variable("PMI_RANK")), mine = helper(), sum = 0;
    char folder[MAX_PATH], input[100] = "";
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    GetCurrentDirectoryA(sizeof folder, folder);
    for (char *at = folder; *at; at++) if (*at == '\\') *at = '/';
    if (getenv("READ")) fgets(input, sizeof input, stdin);
    printf("{\"rank\": %d, \"sum\": %d, \"folder\": \"%s\", \"threads\": \"%s\", \"phrase\": \"%s\", "
           "\"note\": \"%s\", \"input\": \"%s\", \"arguments\": [",
           rank, sum, folder, variable("OMP_NUM_THREADS"), variable("SMPD_OPTION_PHRASE"), variable("NOTE"), input);
    for (int i = 1; i < count; i++) {
        printf(i > 1 ? ", \"" : "\"");
        for (wchar_t *at = words[i]; *at; at++) printf("\\u%04x", *at);
        printf("\"");
    }
    printf("]}\n");
    fflush(stdout);
    if (getenv("FAIL") && rank == atoi(getenv("FAIL"))) return strtoul(variable("STATUS"), NULL, 0);
    if (getenv("NAP")) {
        fclose(fopen("napping", "w"));
        Sleep(INFINITE);
    }
    return 0;
}
