#!/bin/sh
# Runs one serial task of a sweep. Written by `condor-dedicated sweep`.
# The arguments are the task's name, its own inputs and its values, each after "=" and with octal escapes.
# HTCondor starts this again after a checkpoint: in the same sandbox, or in a new one that has $saved.
set -f
top=$PWD
own=$top/condor_sweep
work=$own.task saved=$own.checkpoint
[ -d "${HOME-}" ] || HOME=$top
export HOME PATH="${PATH:-/usr/local/bin:/usr/bin:/bin}"

say() { printf 'condor-dedicated: %s\n' "$*" >&2; }
fail() { say "on $(uname -n): $*"; exit 125; }
decode() { text=$(printf '%b.' "${1#=}"); text=${text%.}; }

decode "$1"; export CONDOR_DEDICATED_TASK="$text"
decode "$2"; own_inputs=$text
# SETTINGS
umask "$mask"
newline='
'

each_input() {
    IFS=/
    for name in $inputs $own_inputs; do unset IFS; "$1" "./$name"; done
    unset IFS
}

# An input is unchanged if it still has this time, and its path and checksum. `cp -p` and `mv` keep the time.
take_input() {
    mv "$top/$1" "$1" || fail "cannot move $1"
    find "$1" -type f -exec touch -t 200101010000.30 {} +
    list_input "$1" >>"$own.given"
}

list_input() {
    find "$1" ! -path "*$newline*" -type f -newer "$own.earlier" ! -newer "$own.later" -exec cksum {} +
    find "$1" -depth ! -path "*$newline*" -type d -exec printf '0 0 %s/\n' {} +
}

drop_input() {
    list_input "$1" | LC_ALL=C grep -Fxf "$own.given" | cut -d ' ' -f 3- >"$own.same"
    LC_ALL=C grep -v '/$' "$own.same" | tr '\n' '\0' | xargs -0 rm -f
    LC_ALL=C grep '/$' "$own.same" | tr '\n' '\0' | xargs -0 rmdir
} 2>/dev/null

save_checkpoint() {
    [ $# -gt 0 ] || return
    rm -rf "$own.next"; mkdir "$own.next"
    number=0
    for path; do
        number=$((number + 1))
        [ ! -e "./$path" ] || mv "./$path" "$own.next/$number" || fail "cannot save $path"
    done
    rmdir "$own.next" 2>/dev/null || { rm -rf "$saved"; mv "$own.next" "$saved"; exit 85; }
    say "the program asked for a checkpoint, but wrote none of $*"
    status=125
}

restore_checkpoint() {
    number=0
    for path; do
        number=$((number + 1))
        [ -e "$saved/$number" ] || continue
        rm -rf "./$path"
        mkdir -p "$(dirname "./$path")" && cp -Rp "$saved/$number" "./$path" || fail "cannot put back $path"
    done
}

# The files of a run that was cut short may be half written.
keep_checkpoint() {
    kept=checkpoint.last
    mkdir "$kept" && (cd "$kept" && restore_checkpoint "$@") && say "the last complete checkpoint is in $kept"
}

keep_time() {
    if [ "$signal" ] && [ "$left" -gt "$before" ]; then
        sleep $((left - before))
        left=$before
        kill -s "$signal" "$(cat "$own.pid")"
    fi
    sleep "$left"
    : >"$own.late"
    end_program TERM
    sleep 5
    end_program KILL
}

end_program() {
    read -r pid <"$own.pid" && { kill -s "$1" -- "-$pid" || kill -s "$1" "$pid"; }
} 2>/dev/null

# Any request tells the shadow that this host is still there. The attribute lets it count on that.
chirp=$(PATH=${_CONDOR_BIN:-/usr/bin}/../libexec/condor:${_CONDOR_BIN:-/usr/bin}/../libexec:$PATH
    command -v condor_chirp)
beat() {
    cd "$top" && sleep 2
    while :; do
        if shadow=$("$chirp" get_job_attr ShadowBday) && [ "$shadow" != "${told-}" ]; then
            : >"$own.beating"
            "$chirp" set_job_attr CondorDedicatedHeartbeat "$shadow" && told=$shadow
        fi
        sleep 20
    done
}

stop_beating() {
    kill "$heart"
    rm "$own.beating" && (cd "$top" && "$chirp" set_job_attr CondorDedicatedHeartbeat 0)
} >/dev/null 2>&1

export_all() { while [ $# -gt 0 ]; do command export "$1" 2>/dev/null; shift; done; }

# The user's variables may have the names of ours, so none of ours is used after this.
export_variables() {
    [ ! -r "$credentials" ] || . "$credentials"
    with_variables export_all
}

# In a process group of its own, so that its children can be ended too.
run_directly() {
    [ ! -f "$1" ] || case $1 in
        *.py) [ "$(head -c 2 "$1")" = '#!' ] || set -- python3 "$@" ;;
    esac
    [ ! -f "$1" ] || [ -x "$1" ] || chmod u+x "$1"
    [ ! -f "$1" ] || case $1 in */*) ;; *) program=./$1; shift; set -- "$program" "$@" ;; esac
    /bin/sh -c 'echo $PPID' >"$own.pid"
    set -- "$(uname -n)" "$(command -v setsid)" "$@"
    export_variables
    command -v "$3" >/dev/null || { say "on $1: cannot find the program $3"; exit 125; }
    shift
    [ "$1" ] || shift
    exec "$@"
}

# The launcher knows set-up scripts, environments and containers. It is told of one node, in a shared folder.
run_by_launcher() {
    { cat "$_CONDOR_JOB_AD"; printf '%s\n' 'ProcId = 0' 'TotalSubmitProcs = 1' 'OrigIwd = "."' \
        'UserLog = "."' 'CondorDedicatedHeartbeat = ""' "Environment = \"$variables\""; } >"$own.ad"
    [ "$limit" = 0 ] || set -- "--time=0:$left" "$@"
    [ "$signal" ] && [ "$left" -gt "$before" ] && set -- "--signal=$signal@$before" "$@"
    set -- /bin/sh "$top/condor_mpirun" --shared-fs "$@"
    export _CONDOR_JOB_AD="$own.ad" _CONDOR_PROCNO=0 _CONDOR_NPROCS=1 _CONDOR_REMOTE_SPOOL_DIR=.
    export_variables
    exec "$@"
}

if mkdir "$work" 2>/dev/null; then
    date +%s >"$own.began"
    touch -t 200101010000.29 "$own.earlier"
    touch -t 200101010000.30 "$own.later"
    cd "$work" && each_input take_input
fi
if [ "$shared" ]; then
    cd "$shared" && [ -e "$mark" ] || fail "cannot see $shared of the submit host; leave out --shared-fs"
    [ -w . ] || say "the job's account cannot write to $shared; see UID_DOMAIN in HTCondor's manual"
else
    cd "$work" || fail "cannot make $work"
fi
with_checkpoint restore_checkpoint

[ ! "$chirp" ] || { beat >/dev/null 2>&1 & heart=$!; trap stop_beating EXIT; }
rm -f "$own.pid"
left=$(($(cat "$own.began") + limit - $(date +%s)))
if [ "$limit" != 0 ] && [ "$left" -le 0 ]; then
    : >"$own.late"
elif [ "$by_launcher" ]; then
    (with_command run_by_launcher)
else
    [ "$limit" = 0 ] || keep_time >/dev/null 2>&1 &
    timer=$!
    (with_command run_directly)
fi
status=$?
[ ! "${timer-}" ] || kill "$timer" 2>/dev/null
[ ! -e "$own.pid" ] || kill -s KILL -- "-$(cat "$own.pid")" 2>/dev/null
if [ -e "$own.late" ]; then
    say "the time limit of $limit s is reached (--time)"
    status=124
elif [ "$chirp" ] && [ ! "$by_launcher" ]; then
    case $status in # history is to know that these are the program's own
    122 | 124 | 130) (cd "$top" && "$chirp" set_job_attr_delayed ChirpMpiFailure '""') >/dev/null 2>&1 ;;
    esac
fi

cd "$work" || fail "the task's folder is gone"
[ "$status" != 85 ] || with_checkpoint save_checkpoint
[ "$status" = 0 ] || [ ! -d "$saved" ] || with_checkpoint keep_checkpoint
chmod -R u+rX . 2>/dev/null # HTCondor sends nothing if it cannot read one file
each_input drop_input
# HTCondor would hold the job for these, and bring back nothing.
find . \( -type l -o -type p \) ! -exec test -f {} \; -exec rm -f {} \; -print | while read -r path; do
    say "$path does not come back: it is a pipe, or a link to no file"
done
for name in stdout stderr; do
    [ ! -e "$name" ] || { mv "$name" "$name.file" && say "the program's own $name comes back as $name.file"; }
done
exit "$status"
