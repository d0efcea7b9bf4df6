"""The starter's chirp proxy, for the quick tests of the launcher. It serves the files below one folder."""

import os
import re
import socketserver
import threading
from pathlib import Path

COOKIE = "crumbs"


class FakeChirp(socketserver.ThreadingTCPServer):
    """A chirp server on the loopback address. `attributes` and `events` hold what the job set and logged."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Session)
        self.root, self.attributes, self.events = Path(root), {}, []
        self.config = "{} {} {}".format(*self.server_address, COOKIE)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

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
            try:
                number, rest = getattr(self, f"do_{name}")(*arguments) or (0, b"")
            except OSError as error:
                number, rest = -3 if isinstance(error, FileNotFoundError) else -2, b""
            self.wfile.write(b"%d\n" % number + rest)

    def _path(self, name):
        path = self.server.root / name
        if not path.resolve().is_relative_to(self.server.root.resolve()):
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

    def do_stat(self, name):
        return 0, b"0 0 0 0 0 0 0 %d 0 0 0 0 0\n" % self._path(name).stat().st_size

    def do_pread(self, handle, most, offset):
        content = os.pread(int(handle), int(most), int(offset))
        return len(content), content

    def do_write(self, handle, size):
        return os.write(int(handle), self.rfile.read(int(size))), b""

    def do_close(self, handle):
        os.close(int(handle))

    def do_unlink(self, name):
        self._path(name).unlink()

    def do_set_job_attr(self, name, expression):
        self.server.attributes[name] = expression

    def do_ulog(self, line):
        self.server.events.append(line)
