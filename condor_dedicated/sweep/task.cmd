@echo off
rem Runs one serial task of a sweep. Written by `condor-dedicated sweep`.
rem The program, its arguments, its inputs and its checkpoint are in variables that start with _SWEEP_.
rem HTCondor starts this again after a checkpoint: in the same sandbox, or in a new one.
setlocal EnableDelayedExpansion
set "_SWEEP_CHIRP=!_CONDOR_BIN!\condor_chirp.exe"
if "%~1" == "beat" goto beat
rem Not CD, which may be a variable of the user's.
for %%D in (.) do set "_SWEEP_TOP=%%~fD"
set "_SWEEP_BEATING=!_SWEEP_TOP!\condor_sweep.beating"
set "_SWEEP_WORK=!_SWEEP_TOP!\condor_sweep.task"
set "_SWEEP_SAVED=!_SWEEP_TOP!\condor_sweep.checkpoint"
if exist "!_SWEEP_WORK!" goto restore
mkdir "!_SWEEP_WORK!"
set _SWEEP_N=0
:next_input
set /a _SWEEP_N+=1
if not defined _SWEEP_INPUT%_SWEEP_N% goto mark_inputs
move /y "!_SWEEP_INPUT%_SWEEP_N%!" "!_SWEEP_WORK!\!_SWEEP_INPUT%_SWEEP_N%!" >nul || goto cannot_move
goto next_input
:mark_inputs
rem Windows sets the archive attribute again on a file that is written.
"%SystemRoot%\System32\attrib.exe" -a "!_SWEEP_WORK!\*" /s >nul 2>nul

:restore
if exist "!_SWEEP_CHIRP!" (
    type nul >"!_SWEEP_BEATING!"
    start "" /b cmd /d /c condor_sweep.cmd beat <nul >nul 2>nul
)
cd /d "!_SWEEP_WORK!" || goto cannot_move
set _SWEEP_N=0
:next_restored
set /a _SWEEP_N+=1
if not defined _SWEEP_CHECKPOINT%_SWEEP_N% goto run
if not exist "!_SWEEP_SAVED!\%_SWEEP_N%" goto next_restored
set "_SWEEP_PATH=!_SWEEP_CHECKPOINT%_SWEEP_N%!"
rem This makes the folders above it, and removes an input of that name.
mkdir "!_SWEEP_PATH!" 2>nul
rmdir /s /q "!_SWEEP_PATH!" 2>nul
move /y "!_SWEEP_SAVED!\%_SWEEP_N%" "!_SWEEP_PATH!" >nul || goto cannot_move
goto next_restored

:run
if not defined _SWEEP_SETUP goto program
setlocal DisableDelayedExpansion
call "%_SWEEP_SETUP%" 1>&2 || goto cannot_set_up
@echo off
setlocal EnableDelayedExpansion
cd /d "!_SWEEP_WORK!"
:program
"!_SWEEP_PROGRAM!" !_SWEEP_ARGUMENTS!
set _SWEEP_STATUS=%errorlevel%
if %_SWEEP_STATUS% == 9009 set _SWEEP_STATUS=125
if not %_SWEEP_STATUS% == 85 goto finish
if not defined _SWEEP_CHECKPOINT1 goto finish

rmdir /s /q "!_SWEEP_SAVED!" 2>nul
mkdir "!_SWEEP_SAVED!"
set _SWEEP_N=0
set _SWEEP_STATUS=125
:next_saved
set /a _SWEEP_N+=1
if not defined _SWEEP_CHECKPOINT%_SWEEP_N% goto saved
if not exist "!_SWEEP_CHECKPOINT%_SWEEP_N%!" goto next_saved
move /y "!_SWEEP_CHECKPOINT%_SWEEP_N%!" "!_SWEEP_SAVED!\%_SWEEP_N%" >nul || goto cannot_move
set _SWEEP_STATUS=85
goto next_saved
:saved
if %_SWEEP_STATUS% == 85 goto end
>&2 echo condor-dedicated: the program asked for a checkpoint, but wrote none of its files

:finish
set _SWEEP_N=0
:next_dropped
set /a _SWEEP_N+=1
if not defined _SWEEP_INPUT%_SWEEP_N% goto keep_streams
set "_SWEEP_PATH=!_SWEEP_INPUT%_SWEEP_N%!"
if exist "!_SWEEP_PATH!\" (del /s /q /a:-a "!_SWEEP_PATH!\*" >nul 2>nul) else del /q /a:-a "!_SWEEP_PATH!" >nul 2>nul
if /i "!_SWEEP_PATH:~-4!" == ".exe" del /q "!_SWEEP_PATH!" >nul 2>nul
if /i "!_SWEEP_PATH:~-4!" == ".dll" del /q "!_SWEEP_PATH!" >nul 2>nul
goto next_dropped
:keep_streams
for %%S in (stdout stderr) do if exist %%S move /y %%S %%S.file >nul
:end
if not exist "!_SWEEP_BEATING!" exit /b %_SWEEP_STATUS%
del "!_SWEEP_BEATING!"
cd /d "!_SWEEP_WORK!\.."
"!_SWEEP_CHIRP!" set_job_attr CondorDedicatedHeartbeat 0 >nul 2>nul
exit /b %_SWEEP_STATUS%

rem Any request tells the shadow that this host is still there. The attribute lets it count on that.
:beat
set _SWEEP_TOLD=
:next_beat
if not exist condor_sweep.beating exit
set _SWEEP_SHADOW=
"!_SWEEP_CHIRP!" get_job_attr ShadowBday >condor_sweep.shadow && set /p _SWEEP_SHADOW=<condor_sweep.shadow
if defined _SWEEP_SHADOW if not "!_SWEEP_SHADOW!" == "!_SWEEP_TOLD!" (
    "!_SWEEP_CHIRP!" set_job_attr CondorDedicatedHeartbeat !_SWEEP_SHADOW! && set "_SWEEP_TOLD=!_SWEEP_SHADOW!"
)
"%SystemRoot%\System32\ping.exe" -n 21 127.0.0.1 || goto no_clock
goto next_beat
:no_clock
"!_SWEEP_CHIRP!" set_job_attr CondorDedicatedHeartbeat 0
exit

:cannot_move
>&2 echo condor-dedicated: on %COMPUTERNAME%: cannot move the task's files
exit /b 125
:cannot_set_up
>&2 echo condor-dedicated: on %COMPUTERNAME%: the set-up script failed
exit /b 125
