remove_bytecode() {
    find /usr/share/condor-dedicated -name __pycache__ -prune -exec rm -r {} +
}

# Users cannot write bytecode here, and without it each start takes three times as long.
write_bytecode() {
    remove_bytecode
    /usr/bin/python3 -I -m compileall -q -x /pygments/ /usr/share/condor-dedicated || :
}

mention_other_copy() {
    other=/usr/local/bin/condor-dedicated
    if [ -e "$other" ] && [ "$(readlink -f "$other")" != /usr/bin/condor-dedicated ]; then
        echo "condor-dedicated: $other comes first on PATH. Delete it to use this package's program."
    fi
}

mention_fragment() {
    { condor_config_val LOCAL_CONFIG_DIR 2>/dev/null || :; echo /etc/condor/config.d; } |
        tr ', ' '\n' | sort -u | while read -r folder; do
        if [ -f "$folder/80-dedicated.config" ]; then
            echo "condor-dedicated: the fragment $folder/80-dedicated.config is still in place."
            echo "condor-dedicated: HTCondor goes on reading it. To undo it, delete it and run condor_reconfig."
            while read -r name _; do
                [ "$name" != DEDICATED_PROGRAM ] ||
                    echo "condor-dedicated: it has HTCondor run this program, which will fail from now on."
            done < "$folder/80-dedicated.config" | uniq
        fi
    done
}
