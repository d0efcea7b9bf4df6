"""The starter's chirp proxy, for the launcher's quick tests. It serves one folder, starting in `iwd`."""

import errno
import os
import re
import socketserver
import threading
from pathlib import Path

from tests.lab.windows_shadow import NOT_ON_WINDOWS

COOKIE = "crumbs"
_CODES = {errno.ENOENT: -3, errno.EEXIST: -4, errno.ENOSPC: -6, errno.ENOTDIR: -14, errno.EDQUOT: -127}
_CODES[errno.ETIMEDOUT] = -17


class FakeChirp(socketserver.ThreadingTCPServer):
    """A chirp server on the loopback address. `attributes` and `events` hold what the job set and logged."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Session)
        self.root, self.attributes, self.events = Path(root), {}, []
        self.is_windows, self.unanswered = False, []
        self.config = "{} {} {}".format(*self.server_address, COOKIE)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def before(self, request, arguments):
        """Tests replace this. An OSError refuses the request, and a ConnectionError cuts the node off."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Session(socketserver.StreamRequestHandler):
    """One connection. A method answers the request of its name with a number and the bytes after it."""

    disable_nagle_algorithm = True

    def handle(self):
        for line in self.rfile:
            words = re.findall(rb"(?:\\.|[^\s\\])+", line)
            name, *arguments = (os.fsdecode(re.sub(rb"\\(.)", rb"\1", word)) for word in words)
            if self.server.is_windows and NOT_ON_WINDOWS.fullmatch(name):
                return self.server.unanswered.append(name)  # the real one keeps the node waiting
            try:
                if name == "write":
                    arguments[1] = self.rfile.read(int(arguments[1]))
                self.server.before(name, arguments)
                number, rest = getattr(self, f"do_{name}")(*arguments) or (0, b"")
            except ConnectionError:
                return None
            except OSError as error:
                number, rest = _CODES.get(error.errno, -2), b""
            self.wfile.write(b"%d\n" % number + rest)
        return None

    def _path(self, name):
        path = self.server.root / "iwd" / name
        if not path.parent.resolve().is_relative_to(self.server.root.resolve()):
            raise PermissionError(name)
        return path

    def do_cookie(self, cookie):
        if cookie != COOKIE:
            raise PermissionError(cookie)

    def do_open(self, name, letters, mode):
        flags = os.O_RDWR if "w" in letters else os.O_RDONLY
        for letter, flag in {"c": os.O_CREAT, "t": os.O_TRUNC, "x": os.O_EXCL, "a": os.O_APPEND}.items():
            flags |= flag if letter in letters else 0
        return os.open(self._path(name), flags, int(mode)), self.do_stat(name)[1]

    def do_stat(self, name, follow=True):
        status = os.stat(self._path(name), follow_symlinks=follow)
        numbers = (
            status.st_ino,
            status.st_mode,
            status.st_uid,
            status.st_size,
            status.st_mtime,
            status.st_ctime,
        )
        return 0, b"0 %d %d 0 %d 0 0 %d 0 0 0 %d %d\n" % numbers

    def do_lstat(self, name):
        return self.do_stat(name, follow=False)

    def do_getdir(self, name):
        names = b"".join(os.fsencode(path.name) + b"\n" for path in self._path(name).iterdir()) + b"\n"
        return len(names), names

    def do_readlink(self, name, most):
        target = os.fsencode(os.readlink(self._path(name)))
        return len(target), target

    def do_chmod(self, name, mode):
        self._path(name).chmod(int(mode))

    def do_utime(self, name, *times):
        os.utime(self._path(name), tuple(map(int, times)))

    def do_rmdir(self, name):
        self._path(name).rmdir()

    def do_read(self, handle, most):
        content = os.read(int(handle), int(most))
        return len(content), content

    def do_getfile(self, name):
        content = self._path(name).read_bytes()
        if not content:
            raise OSError(errno.EFBIG, name)
        return len(content), content

    def do_lseek(self, handle, offset, whence):
        return os.lseek(int(handle), int(offset), int(whence)), b""

    def do_mkdir(self, name, mode):
        self._path(name).mkdir(int(mode))

    def do_rename(self, old, new):
        if self.server.is_windows and (self._path(new).exists() or re.search(r'[<>:"|?*]', new)):
            raise FileExistsError(errno.EEXIST, new)
        self._path(old).rename(self._path(new))

    def do_symlink(self, target, name):
        self._path(name).symlink_to(target)

    def do_get_job_attr(self, name):
        expression = self.server.attributes.get(name, "UNDEFINED").encode()
        return len(expression), expression

    def do_write(self, handle, content):
        return os.write(int(handle), content), b""

    def do_fsync(self, handle):
        os.fstat(int(handle))

    def do_close(self, handle):
        os.close(int(handle))

    def do_unlink(self, name):
        if self.server.is_windows and not self._path(name).stat().st_mode & 0o200:
            raise PermissionError(name)
        self._path(name).unlink()

    def do_set_job_attr(self, name, expression):
        self.server.attributes[name] = expression

    do_set_job_attr_delayed = do_set_job_attr

    def do_ulog(self, line):
        self.server.events.append(line)
