@echo off
rem An MPI launcher for HTCondor's parallel universe, written by `condor-dedicated wrappers`.
rem The rest is a zip archive of its Python source. Run it with --help for its options.
setlocal DisableDelayedExpansion
set "_CONDOR_MPIRUN_FOUND="
if defined CONDOR_MPIRUN_PYTHON call :try "%CONDOR_MPIRUN_PYTHON%"
call :try "%~dp0condor_mpirun.python\python.exe"
if defined _CONDOR_SCRATCH_DIR call :try "%_CONDOR_SCRATCH_DIR%\condor_mpirun.python\python.exe"
call :try "%SystemDrive%\Program Files\condor-dedicated\condor_mpirun.python\python.exe"
for %%P in (python.exe python3.exe py.exe) do call :try "%%~$PATH:P"
call :try "%SystemRoot%\py.exe"
for /d %%D in ("%SystemDrive%\Program Files\Python3*" "%SystemDrive%\Python3*") do call :try "%%~D\python.exe"
if defined _CONDOR_MPIRUN_FOUND goto run
>&2 echo condor_mpirun: node %_CONDOR_PROCNO% (%COMPUTERNAME%): no Python 3.6 or later; install it for all users, give run --send-python, or set CONDOR_MPIRUN_PYTHON
exit /b 125

:try
rem Each is run once, since python.exe may be Python 2 or a link to the Microsoft Store.
if defined _CONDOR_MPIRUN_FOUND exit /b
if "%~1" == "" exit /b
if not exist "%~1" exit /b
"%~1" -I -S -c "import sys; sys.exit(36 if sys.hexversion // 65536 in range(774, 1024) else 1)" <nul >nul 2>nul
if %errorlevel% == 36 set "_CONDOR_MPIRUN_FOUND=%~1"
exit /b

:run
"%_CONDOR_MPIRUN_FOUND%" -I -S "%~f0" %*
exit /b %errorlevel%
