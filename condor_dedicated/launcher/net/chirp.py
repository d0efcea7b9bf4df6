"""A client for the starter's chirp proxy, through which a node reaches the submit host."""

import io
import os
import re
import socket
import stat
import time
from contextlib import suppress
from typing import Any, Callable, Iterable, Iterator, List, NamedTuple, Optional, Tuple, TypeVar, Union

BLOCK = 2**19  # bytes in one request
_LONGEST_REQUEST = 5000
_GROUP_SIZE, _GROUP_BYTES = 32, 2**12  # of requests. A socket holds them, so sending waits for no reply
_SPECIAL = re.compile(rb"[\s\\]")
_T = TypeVar("_T")
_umask: Optional[int] = None
_shadow_is_windows = False
_NO_SUCH_FILE, _EXISTS, _NO_FOLDER, _OFFLINE = -3, -4, -14, -17
_REASONS = {
    -2: "permission denied",
    -3: "not found",
    -4: "it exists",
    -5: "it is too large",
    -6: "no space is left",
    -8: "it is not enabled",
    -13: "it is a folder",
    _OFFLINE: "the submit host does not answer",
    -127: "an error that chirp has no name for, such as a quota",
}


class ChirpRefusal(OSError):
    """An error in one request, after which the connection still works."""


class FileStatus(NamedTuple):
    """A file on the submit host. Times are whole seconds."""

    mode: int
    size: int
    mtime: int
    ctime: int
    inode: int
    owner: int


class Chirp:
    """A connection to the chirp proxy. Every method raises OSError when the starter refuses or is silent."""

    def __init__(self, sandbox: str, seconds: float = 20) -> None:
        path = os.environ.get("_CONDOR_CHIRP_CONFIG") or os.path.join(sandbox, ".chirp.config")
        try:
            with open(path, encoding="ascii") as file:
                host, port, cookie = file.read().split()
        except (OSError, ValueError):
            raise OSError("the starter offers no chirp") from None
        self._socket = socket.create_connection((host, int(port)), seconds)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")
        self._seconds, self._start = seconds, ""
        self._unread: Optional[Tuple[List[bytes], Callable[[int], Any], List[Any]]] = None
        self._must("cookie", cookie)
        self._may_be_disconnected = True

    def __enter__(self) -> "Chirp":
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self._socket.close()

    def await_shadow(self) -> None:
        """Wait for the shadow. A starter that is asked to open a file without one exits, with the job."""
        deadline = time.monotonic() + self._seconds
        while self._may_be_disconnected:
            self._may_be_disconnected = False
            self.mode(".")
            if self._may_be_disconnected:
                if time.monotonic() > deadline:
                    raise socket.timeout("the submit host does not answer")
                time.sleep(1)

    def read(self, path: str, most: int = 4096, offset: int = 0) -> Optional[bytes]:
        """A part of a file, or None if there is no such file. Paths start from the job's folder."""
        self.await_shadow()
        handle = self._ask("open", path, "r", 0)
        # Under LimitDirectoryAccess, a file in a missing folder is forbidden.
        if handle == _NO_SUCH_FILE or (handle < 0 and not self.status(path, follow=True)):
            return None
        _checked("open", handle)
        self._replies.readline()  # the file's status
        if offset:
            self._must("lseek", handle, offset, 0)
        content = self._replies.read(self._must("read", handle, min(most, BLOCK)))
        self._must("close", handle)
        return content

    def open(self, path: str, flags: str, mode: int = 0o600, offset: int = 0) -> "ChirpFile":
        self.await_shadow()
        handle = self._must("open", path, flags, mode)
        status = self._read_status()
        if offset:
            self._must("lseek", handle, offset, 0)
        return ChirpFile(self, handle, status.mode)

    def touch(self, path: str) -> bool:
        """Make an empty file. False if the name is taken."""
        self.await_shadow()
        handle = self._ask("open", path, "wcx", 0o600)
        if handle != _EXISTS:
            _checked("open", handle)
            self._replies.readline()
            self._ask("close", handle)
        return handle != _EXISTS

    def create(self, path: str, mode: int) -> "ChirpFile":
        """A new file, whatever was there before. A link is replaced, not followed."""
        with suppress(ChirpRefusal):
            return self.open(path, "wctx", mode)
        self._ask("unlink", path)
        return self.open(path, "wctx", mode)

    def write_private(self, path: str, content: bytes) -> None:
        with self.create(path, 0o600) as file:
            file.write(content)

    def symlink(self, target: str, path: str) -> None:
        if _shadow_is_windows:
            raise ChirpRefusal("a Windows submit host takes no links")
        self._must("symlink", target, path)

    def mkdir(self, path: str, mode: int = 0o777) -> bool:
        """False if the name is taken."""
        result = self._ask("mkdir", path, mode)
        return result != _EXISTS and _checked("mkdir", result) == 0

    def make_folders(self, path: str) -> None:
        if path and not self.mode(path):
            self.make_folders(path.rpartition("/")[0])
            if self.mkdir(path):
                self._apply_umask(path, 0o777 | self.mode(path) & stat.S_ISGID)

    def make_file(self, path: str, empty: bool) -> None:
        """Make a file for output, with its folders. A file that is there keeps its mode."""
        is_new = not self.mode(path)
        self.make_folders(path.rpartition("/")[0])
        self.open(path, "wct" if empty else "wca", 0o666 & ~(_umask or 0)).close()
        if is_new:
            self._apply_umask(path, 0o666)

    def _apply_umask(self, path: str, mode: int) -> None:
        """Apply the job's umask, as the shadow has one of its own."""
        if _umask is not None:
            self.set_status(path, mode & ~_umask)

    def unlink(self, path: str) -> None:
        self._must("unlink", path)

    def remove_all(self, folder: str) -> None:
        """Remove a folder that holds only files."""
        for name in self.names(folder):
            self.unlink(f"{folder}/{name}")
        self.remove_folder(folder)

    def rename(self, old: str, new: str) -> None:
        if _shadow_is_windows and self.mode(old) and self.mode(new):  # there, rename replaces nothing
            self.set_status(new, 0o600)
            self.unlink(new)
        self._must("rename", old, new)

    def mode(self, path: str) -> int:
        """As lstat gives it, or 0 if there is nothing."""
        return 0 if self._ask(_lstat(), path) < 0 else int(self._replies.readline().split()[2])

    def status(self, path: str, follow: bool = False) -> Optional[FileStatus]:
        """None if there is no such file."""
        result = self._ask("stat" if follow else _lstat(), path)
        if result in (_NO_SUCH_FILE, _NO_FOLDER):
            return None
        _checked("stat", result)
        return self._read_status()

    def shorten_paths(self, folder: str) -> None:
        """Leave `folder` out of grouped requests, if it is the job's. A starter reads them byte by byte."""
        with suppress(ChirpRefusal):
            status = self.status(folder, follow=True)
            if status and status == self.status(".", follow=True):
                self._start = folder.rstrip("/") + "/"

    def statuses(self, paths: Iterable[str]) -> Iterator[Optional[FileStatus]]:
        """For each path, as lstat gives it. None if it is gone or forbidden."""
        return self._ask_each(_lstat(), paths, lambda _: self._read_status())

    def contents(self, paths: Iterable[str]) -> Iterator[Optional[bytes]]:
        """Each file's bytes, or None. Only for small files, as the shadow reads each into its memory."""
        return self._ask_each("getfile", paths, self._read_exactly)

    def set_status(self, path: str, mode: Optional[int], mtime: Optional[int] = None) -> None:
        """Set the mode and the time, as far as the file system allows."""
        if mode is not None:
            self._ask("chmod", path, mode)
        if mtime is not None:
            self._ask("utime", path, mtime, mtime)

    def names(self, folder: str) -> List[str]:
        return list(filter(None, os.fsdecode(self._replies.read(self._must("getdir", folder))).split("\n")))

    def read_link(self, path: str) -> str:
        return os.fsdecode(self._replies.read(self._must("readlink", path, 4096)))

    def remove_folder(self, path: str) -> None:
        self._must("rmdir", path)

    def get(self, attribute: str) -> str:
        """The expression in node 0's job ad."""
        return os.fsdecode(self._replies.read(self._must("get_job_attr", attribute)))

    def set_at_exit(self, attribute: str, expression: str) -> None:
        """Costs the schedd nothing. The name must start with Chirp."""
        self._must("set_job_attr_delayed", attribute, expression)

    def set(self, attribute: str, expression: str) -> None:
        self._must("set_job_attr", attribute, expression)

    def log(self, line: str) -> None:
        """Add an event to the job's log."""
        self._must("ulog", line[:1000])

    def _read_status(self) -> FileStatus:
        numbers = [int(word) for word in self._replies.readline().split()]
        if len(numbers) < 13:
            raise OSError("the starter closed the connection")
        return FileStatus(*(numbers[field] for field in (2, 7, 11, 12, 1, 4)))

    def _must(self, *words: Union[str, int], payload: bytes = b"") -> int:
        return _checked(str(words[0]), self._ask(*words, payload=payload))

    def _ask(self, *words: Union[str, int], payload: bytes = b"") -> int:
        line = _request(*words)
        if not line:
            raise ChirpRefusal(f"{words[0]}: it has a line break, or is too long")
        self._read_ahead()
        self._socket.sendall(line + payload)
        return self._read_result()

    def _ask_each(
        self, request: str, paths: Iterable[str], read: Callable[[int], _T]
    ) -> Iterator[Optional[_T]]:
        """Requests go in groups. The shadow works on one while the caller takes the replies to the last."""
        short = (path[len(self._start) :] if path.startswith(self._start) else path for path in paths)
        replies: List[Optional[_T]] = []
        for group in _groups(_request(request, path) for path in short):
            self._read_ahead()
            earlier, replies = replies, []
            self._socket.sendall(b"".join(group))
            self._unread = group, read, replies
            yield from earlier
        self._read_ahead()
        yield from replies

    def _read_ahead(self) -> None:
        """Read the replies to the last group, which come before the reply to any later request."""
        if self._unread:
            (group, read, replies), self._unread, results = self._unread, None, set()
            for line in group:
                result = self._read_result() if line else _NO_SUCH_FILE
                results.add(result)
                replies.append(None if result < 0 else read(result))
            if _OFFLINE in results:
                _checked("read", _OFFLINE)

    def _read_exactly(self, size: int) -> bytes:
        content = self._replies.read(size)
        if len(content) < size:
            raise OSError("the starter closed the connection")
        return content

    def _read_result(self) -> int:
        try:
            result = int(self._replies.readline())
        except ValueError:
            raise OSError("the starter closed the connection") from None
        if result == _OFFLINE:
            self._may_be_disconnected = True
        return result


class ChirpFile(io.RawIOBase):
    """An open file on the submit host. It cannot seek, as chirp's offsets end at 2 GiB."""

    def __init__(self, chirp: Chirp, handle: int, mode: int) -> None:
        self._chirp, self._handle, self.mode = chirp, handle, mode

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._chirp._must("read", self._handle, min(len(buffer), BLOCK))
        if self._chirp._replies.readinto(memoryview(buffer)[:size]) < size:
            raise OSError("the starter closed the connection")
        return size

    def write(self, content: Any) -> int:
        done = 0
        while done < len(content):
            block = bytes(content[done : done + BLOCK])
            done += self._chirp._must("write", self._handle, len(block), payload=block)
        return done

    def sync(self) -> None:
        self._chirp._must("fsync", self._handle)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._chirp._must("close", self._handle)


def set_umask(mask: int) -> None:
    """For this node, and for what it makes on the submit host."""
    global _umask
    _umask = mask
    os.umask(mask)


def set_shadow_platform(is_windows: bool) -> None:
    """A Windows shadow leaves the calls about links unanswered, and pread, ftruncate and rmall too."""
    global _shadow_is_windows
    _shadow_is_windows = is_windows


def _request(*words: Union[str, int]) -> bytes:
    """Its line, or nothing if chirp cannot carry it."""
    line = b" ".join(_SPECIAL.sub(rb"\\\g<0>", os.fsencode(str(word))) for word in words)
    return b"" if b"\n" in line or len(line) > _LONGEST_REQUEST else line + b"\n"


def _groups(lines: Iterable[bytes]) -> Iterator[List[bytes]]:
    group, size = [], 0
    for line in lines:
        group.append(line)
        size += len(line)
        if size > _GROUP_BYTES or len(group) == _GROUP_SIZE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _lstat() -> str:
    return "stat" if _shadow_is_windows else "lstat"


def _checked(request: str, result: int) -> int:
    if result < 0:
        kind = OSError if result == _OFFLINE else ChirpRefusal
        raise kind(f"{request}: {_REASONS.get(result, f'error {result}')}")
    return result
