"""One test host: an overlay of the Debian root in its own network, UTS, IPC, mount and PID namespaces."""

import subprocess
import time
from pathlib import Path

DOMAIN = "lab.test"


def wait_for(condition, what, seconds=90, longest_pause=1):
    """The first true result of `condition()`. `what` may be a function, which is called on failure."""
    deadline = time.monotonic() + seconds
    pause = 0.05
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return result


class Host:
    def __init__(self, short, address, folder, layers, binds):
        self.short, self.name, self.address = short, f"{short}.{DOMAIN}", address
        for part in ("upper", "work", "root"):
            (folder / part).mkdir(parents=True)
        mounts = "".join(f"mkdir -p .{to}; mount --bind -o ro '{at}' .{to}\n" for to, at in binds.items())
        # The first process waits on a pipe from the tests, so a host ends with them, however they end.
        boot = f"""
            mount -t overlay overlay -o lowerdir={":".join(map(str, layers))},upperdir=upper,workdir=work root
            cd root
            mount -t proc proc proc; mount -t sysfs sysfs sys
            mount --rbind /dev dev; mount -t tmpfs tmpfs dev/shm
            cat proc/sys/kernel/random/uuid > .boot-id  # UCX takes hosts with one boot id for one host
            mount --bind .boot-id proc/sys/kernel/random/boot_id
            {mounts}
            hostname {self.name}; ip link set lo up
            mkdir .old; pivot_root . .old; umount -l /.old
            echo up
            exec bash -c 'cat <&0 >/dev/null & wait $!'
        """
        self._outer = subprocess.Popen(
            ["unshare", "-nuimpf", "sh", "-ec", boot],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            umask=0o022,
            start_new_session=True,
        )
        said = ""
        while (line := self._outer.stdout.readline()) != "up\n":
            said += line
            if not line:
                raise RuntimeError(f"{self.name} did not boot: {said}")
        self.pid = int(Path(f"/proc/{self._outer.pid}/task/{self._outer.pid}/children").read_text())

    def halt(self):
        """End every process of the host at once, as a power cut would."""
        if self._outer.returncode is None:
            self._outer.communicate(timeout=60)

    def path(self, inside):
        """Where one of the host's files is seen from outside."""
        return Path(f"/proc/{self.pid}/root") / str(inside).lstrip("/")

    def write(self, inside, content, mode=0o644):
        path = self.path(inside)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)

    def argv(self, script, user="root"):
        home = "/root" if user == "root" else f"/home/{user}"
        return [
            *f"nsenter -t {self.pid} -n -u -i -m -p -r -w".split(),
            *f"setpriv --reuid={user} --regid={user} --init-groups".split(),
            *("env", "--default-signal", "-i"),  # the tests may run under nohup
            *f"HOME={home} USER={user} LANG=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin".split(),
            *("sh", "-ec", f"cd; umask 022; {script}"),
        ]

    def attempt(self, script, user="root", timeout=180):
        """Run a shell script in the user's home. The caller judges the exit status."""
        return subprocess.run(
            self.argv(script, user),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )

    def run(self, script, user="root", timeout=180):
        """Run a shell script that must succeed, and return its output."""
        done = self.attempt(script, user, timeout)
        assert done.returncode == 0, f"{self.short}: {script}\n{done.stdout}{done.stderr}"
        return done.stdout
