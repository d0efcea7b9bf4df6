"""A stock pool of hosts cm, submit, exec1..execN, with no shared file system and no route out.

Each execute host has 4 cores and 4096 MB. `condor-dedicated`, from this checkout, is on every PATH, and the
users alice and bob exist everywhere. Nothing is configured for dedicated scheduling.
"""

import json
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab import image
from tests.lab.host import DOMAIN, Host, wait_for

SCHEDULER = f"DedicatedScheduler@submit.{DOMAIN}"
DEDICATED = f'DedicatedScheduler = "{SCHEDULER}"\n'
STATIC = "use feature:StaticSlots\n"
SITE_CONFIG = "/etc/condor/config.d/50-site.config"
IDLE, RUNNING, HELD = 1, 2, 5

_ROLES = {"cm": "central_manager", "submit": "submit"}
_CONFIG = f"""\
CONDOR_HOST = cm.{DOMAIN}
use role:get_htcondor_{{role}}
ENABLE_IPV6 = False
BASE_CGROUP =
# Sandboxes differ by host, so that no path works by luck.
EXECUTE = /srv/$(HOSTNAME)
RUNBENCHMARKS = False
# Or each starter spends a second of CPU on asking the transfer plug-ins what they do.
ENABLE_URL_TRANSFERS = False
NUM_CPUS = 4
MEMORY = 4096
"""
# On 23.9 these make the schedd lose claims on partitionable slots: add CALM there.
_SHORT_TIMERS = """\
UPDATE_INTERVAL = 3
SCHEDD_INTERVAL = 3
SCHEDD_MIN_INTERVAL = 1
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_UPDATE_INTERVAL = 3
"""
CALM = "NEGOTIATOR_CYCLE_DELAY = 10\nNEGOTIATOR_INTERVAL = 10\n"
_PROGRAM = """\
#!/usr/bin/python3
import sys
sys.path[:0] = ["/opt/checkout", "/opt/dependencies"]
from condor_dedicated.cli.main import main
main()
"""
_SLEEP = "executable = /bin/sleep\narguments = 900\nshould_transfer_files = yes\nlog = job.log\n"


def parallel(extra="", nodes=2):
    return f"universe = parallel\n{_SLEEP}machine_count = {nodes}\n{extra}\nqueue\n"


def serial(count=1, extra=""):
    return f"{_SLEEP}{extra}\nqueue {count}\n"


class Pool:
    """`with Pool() as pool` creates the hosts, and `pool.start()` starts HTCondor on them.

    `layers` come from `image.layer`. `binds` maps a path on every host to a folder, shown read-only.
    Without `default_timers` the daemons act every few seconds.
    """

    def __init__(self, nodes=2, layers=(), binds=None, suite=image.SUITE, default_timers=False):
        self.suite = suite
        self._config = _CONFIG if default_timers else _CONFIG + _SHORT_TIMERS
        self._names = ["cm", "submit", *(f"exec{n}" for n in range(1, nodes + 1))]
        self._layers = [*layers, image.base(suite)]
        self._binds = {
            "/opt/checkout/condor_dedicated": image.compiled_package(suite),
            **{f"/opt/checkout/{name}": image.CHECKOUT / name for name in ("config_templates", "wrappers")},
            "/opt/dependencies": image.dependencies(suite),
            **(binds or {}),
        }
        self.hosts = {}

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="pool-", dir=image.CACHE))
        try:
            for number, name in enumerate(self._names):
                address = f"192.0.2.{10 + number}"
                self.hosts[name] = Host(name, address, self._folder / name, self._layers, self._binds)
            self.each(self._prepare, self._connected())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.each(Host.halt, self.hosts.values())
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def cm(self):
        return self.hosts["cm"]

    @property
    def submit(self):
        return self.hosts["submit"]

    @property
    def execs(self):
        return [host for name, host in self.hosts.items() if name.startswith("exec")]

    def named(self, name):
        """The hosts that a short name means: `exec` is every execute host."""
        return self.execs if name == "exec" else [self.hosts[name]]

    @staticmethod
    def each(action, hosts):
        with ThreadPoolExecutor(8) as threads:
            return list(threads.map(action, hosts))

    def configure(self, **texts):
        """Write the site's own configuration file on hosts: `configure(exec=..., cm=...)`."""
        for name, text in texts.items():
            for host in self.named(name):
                host.write(SITE_CONFIG, text)
        return self

    def start(self, startds=None, schedds=1):
        """Start the daemons, and wait for the schedd and for `startds` hosts with slots (default: all)."""
        self.cm.run("condor_master")
        wait_for(
            lambda: self.cm.attempt("condor_status -collector -af Name").returncode == 0, "the collector"
        )
        self.each(lambda host: host.run("condor_master"), [self.submit, *self.execs])
        wanted = len(self.execs) if startds is None else startds
        wait_for(lambda: len(set(self.status("-af Machine"))) >= wanted, "the startds")
        wait_for(lambda: len(self.status("-schedd -af Name")) >= schedds, "the schedd")
        wait_for(lambda: schedds or self.submit.attempt("condor_q").returncode == 0, "the schedd")
        return self

    def status(self, arguments):
        """The lines that condor_status prints."""
        return self.cm.attempt(f"condor_status {arguments}").stdout.splitlines()

    def queue(self, text, user="alice"):
        """Submit a job, and return its cluster."""
        self.submit.write(f"/home/{user}/job.sub", text)
        return int(self.ask_schedd("condor_submit -terse job.sub", user).split(".")[0])

    def ask_schedd(self, script, user="root"):
        """If a schedd and a negotiator first call each other at the same moment, both wait for 20 s.

        A client's authentication or query then fails or times out, and nothing was done.
        """

        def answer():
            done = self.submit.attempt(script, user)
            stalled = re.search("AUTHENTICATE:100[36]|Failed to fetch ads", done.stderr + done.stdout)
            return None if stalled else done

        done = wait_for(answer, "the schedd to authenticate")
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def job_status(self, cluster):
        """JobStatus, or None once the job has left the queue."""
        words = self.ask_schedd(f"condor_q -allusers {cluster} -af JobStatus").split()
        return int(words[0]) if words else None

    def wait_running(self, cluster, seconds=120):
        def what():
            said = "grep -v 'superuser command\\|Active Workers' /var/log/condor/SchedLog | tail -n 60"
            return f"job {cluster} to run:\n{self.submit.run(said)}"

        wait_for(lambda: self.job_status(cluster) == RUNNING, what, seconds)

    def doctor(self, arguments="", host="submit", user="alice"):
        """The JSON report, with the exit status added as `exit`."""
        done = self.hosts[host].attempt(f"condor-dedicated doctor --format json {arguments}", user)
        assert done.stdout, done.stderr
        return {**json.loads(done.stdout), "exit": done.returncode}

    def _connected(self):
        """Join the hosts by a bridge inside cm, so that this machine's own network is untouched."""
        hub = f"nsenter -t {self.cm.pid} -n ip"
        script = f"{hub} link add eth0 type bridge\n"
        for name, host in self.hosts.items():
            if host is not self.cm:
                script += f"{hub} link add {name} type veth peer name eth0 netns {host.pid}\n"
                script += f"{hub} link set {name} master eth0 up\n"
        image.shell(script)
        return self.hosts.values()

    def _prepare(self, host):
        names = "".join(f"{other.address} {other.name} {other.short}\n" for other in self.hosts.values())
        host.write("/etc/hosts", "127.0.0.1 localhost\n" + names)
        host.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
        host.write(
            "/etc/condor/config.d/01-pool.config", self._config.format(role=_ROLES.get(host.short, "execute"))
        )
        host.write("/usr/local/bin/condor-dedicated", _PROGRAM, 0o755)
        host.run(f"""
            ip addr add {host.address}/24 dev eth0; ip link set eth0 up
            useradd -m -u 1500 alice; useradd -m -u 1501 bob
            install -d -o condor -g condor /run/condor /run/lock/condor /srv/{host.short}
            install -d -m 700 /etc/condor/passwords.d /etc/condor/tokens.d
            printf lab-only | condor_store_cred add -c -i -
            umask 077; condor_token_create -identity condor@cm.{DOMAIN} > /etc/condor/tokens.d/pool
        """)
