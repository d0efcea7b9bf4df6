#!/bin/sh
# An MPI launcher for HTCondor's parallel universe, written by `condor-dedicated wrappers`.
# The rest is a zip archive of its Python source. Run it with --help for its options.
# EL8 may have no python3 but its platform-python.
for _condor_python in "${CONDOR_MPIRUN_PYTHON-}" /usr/bin/python3 /usr/libexec/platform-python python3; do
    command -v "$_condor_python" >/dev/null && exec "$_condor_python" -I -S "$0" "$@"
done
echo "condor_mpirun: node ${_CONDOR_PROCNO-} ($(uname -n)): no python3; set CONDOR_MPIRUN_PYTHON" >&2
exit 125
