# Submits a job in each state, and prints what the commands say of them. Numbers and hosts get fixed names.
state_is() { until sacct -nX -P -j "$1" -o State | grep -q "^$2" || [ $SECONDS -gt 300 ]; do sleep 1; done; }
say() {
    "$@" 2>&1 | sed -E "s/\b$good\b/good/g; s/\b$bad\b/bad/g; s/\b$array(_|\b)/array\1/g; s/\b$held\b/held/g
        s/\b$after\b/after/g; s/\b$later\b/later/g; s/exec[0-9]/execN/; s/\b(all|htcondor)\*/default*/" | sort
    echo "$1: ${PIPESTATUS[0]}"
}

# Those that start have limits, as Slurm's backfill gives a year to a job that has none.
sbatch -J first -o /dev/null --wrap true | tr -d 0-9
good=$(printf '#!/usr/bin/env bash\n#SBATCH -J good -t 5\n' | sbatch --parsable)
bad=$(sbatch --parsable -J bad -t 10 --mem 1G -c 2 --wrap 'exit 3')
array=$(sbatch --parsable -J array -t 10 -a 1-4%1 --mem 500M --wrap 'sleep 300')
held=$(sbatch --parsable -J held -H -N 2 -t 1-2 --gres gpu:2 --comment 'a b' --wrap true)
after=$(sbatch --parsable -J after -d "afterok:$held" -t 90 --wrap true)
later=$(sbatch --parsable -J later -b now+1hour --wrap true)
all=$good,$bad,$array,$held,$after,$later
state_is "$good" COMPLETED; state_is "$bad" FAILED; state_is "${array}_1" RUNNING

say squeue -h --me -o '%i %t'
say squeue -t all -j "$all" -o '%i|%t|%T|%j|%l|%D|%C|%m|%b|%R|%r|%k|%u'
say squeue -h -r -j "$all" -O 'JobArrayID:|,StateCompact,Reason:.20'
say squeue -j "$held" -o '%.8j %.8u %.2t %.10M %.9l %L %.6D %R'
say squeue -h -t R,F -n array,bad --format=%T
say squeue -h -j "$good"
say squeue -j 99999
say sacct -X -o JobID,State,NodeList --parsable2 -j "$good" -j "$bad" -j "${array}_1"
say sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State,ExitCode -S now-1hour -E now --name bad
say sacct -X -j "$good,$bad" -o JobName,Account,AllocCPUS,State%-12,ExitCode,NodeList,NNodes,Timelimit
SLURM_TIME_FORMAT=%C say sacct -X -n -p -j "$good,${array}_1" -o jobid,start,end
say sinfo -o %P
say sinfo -N -o '%N %c %m %a %l'
say scontrol show hostnames 'a[1-2],b'
scontrol -o show job "$held" | grep -oE '\b(JobName|JobState|Reason|TimeLimit|NumCPUs|StartTime)=\S*'

say scancel -Q "$held" "$later" "$after" "$array" "$good"
state_is "${array}_1" CANCELLED; state_is "$held" CANCELLED
say sacct -X -n -P -j "${array}_1,$held" -o JobID,State,ExitCode,NodeList
