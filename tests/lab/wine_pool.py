"""A real pool whose execute hosts run each job's .cmd under Wine, with the chirp of a Windows submit host."""

from contextlib import contextmanager
from pathlib import Path

from tests.lab import windows_shadow, wine
from tests.lab.pool import DEDICATED, Pool

_AS_OWNER = "UID_DOMAIN = lab.test\nTRUST_UID_DOMAIN = True\n"
_EXECUTE = """\
OPSYS = WINDOWS
USER_JOB_WRAPPER = /usr/local/bin/as-on-windows
MOUNT_UNDER_SCRATCH =
SLOT_TYPE_1 = 50%
SLOT_TYPE_1_PARTITIONABLE = False
NUM_SLOTS_TYPE_1 = 2
"""
_WRAPPER = (
    '#!/bin/sh\nexec /usr/bin/python3 /usr/local/bin/windows_shadow.py /usr/local/bin/under-wine "$@"\n'
)
_UNDER_WINE = r"""#!/bin/bash
for name in _CONDOR_SCRATCH_DIR _CONDOR_JOB_AD _CONDOR_MACHINE_AD _CONDOR_CHIRP_CONFIG; do
    [ -z "${!name}" ] || export $name="Z:${!name//\//\\}"
done
PATH=/usr/local/bin:/usr/bin exec wine cmd /Q /C "Z:${1//\//\\}" "${@:2}"
"""


def _hide_ipv6_routes(host):
    """With any, Wine 10 lists no adapter to a program that asks for their prefixes, as libfabric does."""
    library, routes = (
        host.path("/usr/lib/x86_64-linux-gnu/wine/x86_64-unix/nsiproxy.so"),
        b"/proc/net/ipv6_route",
    )
    library.write_bytes(library.read_bytes().replace(routes, b"/dev/null".ljust(len(routes), b"\0")))


def start_as_windows(pool):
    """Each execute host gets two slots of two cores."""
    for host in pool.execs:
        _hide_ipv6_routes(host)
        host.write("/usr/local/bin/as-on-windows", _WRAPPER, 0o755)
        host.write("/usr/local/bin/under-wine", _UNDER_WINE, 0o755)
        host.write("/usr/local/bin/windows_shadow.py", Path(windows_shadow.__file__).read_text())
    pool.each(lambda host: wine.Windows(host, "alice"), pool.execs)
    return pool.configure(exec=DEDICATED + _AS_OWNER + _EXECUTE, submit=_AS_OWNER).start()


@contextmanager
def wine_pool(binds):
    with Pool(layers=[wine.layer()], binds=binds) as pool:
        yield start_as_windows(pool)
