/* Makes an .exe of tools.py. TOOL is its first arguments. */
#include <stdio.h>
#include <windows.h>

int main(void) {
    static char line[32768];
    STARTUPINFOA start = {sizeof start};
    PROCESS_INFORMATION child;
    DWORD status;
    snprintf(line, sizeof line, "C:\\Python\\python.exe -I -S Z:\\opt\\standins\\tools.py %s %s", TOOL, GetCommandLineA());
    if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child)) return 99;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    return status;
}
