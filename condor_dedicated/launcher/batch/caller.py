"""srun and mpirun in the shell of `alloc`. This file runs by itself, on the submit host, under those names.

It hands its call and its streams to `alloc`, through the socket beside it. It imports little, to start fast.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import _thread
import os
import sys
import time

_PASSED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FAILED = 125


def main() -> int:
    folder, name = os.path.split(sys.argv[0])
    while os.open(os.devnull, os.O_RDWR) <= 2:  # in the place of a stream that is closed
        pass
    alloc, (source, sink) = _socket.socket(_socket.AF_UNIX), os.pipe()
    try:
        alloc.connect(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}/socket")  # a socket's path must be short
        call = _call(name)
        streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (source, 1, 2))
        alloc.sendmsg([len(call).to_bytes(4, "big")], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        alloc.sendall(call)
        os.close(source)
        for number in (getattr(signal, one) for one in _PASSED):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda number, _: alloc.send(bytes([number])))
        return _follow_raw(alloc, sink) if alloc.recv(1) == b"T" else _follow(alloc, sink)
    except OSError as error:
        why = "the allocation has ended" if isinstance(error, ConnectionError) else error.strerror
        print(f"{name}: error: {why}", file=sys.stderr)
        return _FAILED


def _call(name: str) -> bytes:
    """The fields of a Call, with NUL between them. Python may have added to its own variables."""
    rows, columns = _size() if _has_terminal() else ("", "")
    words = [str(os.umask(0o077)), os.getcwd(), str(len(sys.argv)), name, *sys.argv[1:]]
    with open("/proc/self/environ", "rb") as file:
        size = f"SLURM_PTY_WIN_ROW={rows}\0SLURM_PTY_WIN_COL={columns}"
        return os.fsencode("\0".join([*words, ""])) + file.read() + size.encode()


def _size() -> "tuple[object, object]":
    size = os.get_terminal_size(0)
    return size.lines, size.columns


def _has_terminal() -> bool:
    """Whether standard input is a terminal, and this process is not in its background."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return os.isatty(0)


def _follow(alloc: _socket.socket, sink: int) -> int:
    _thread.start_new_thread(_copy_input, (sink,))
    status = alloc.recv(1)
    if not status:
        raise ConnectionError
    return status[0]


def _follow_raw(alloc: _socket.socket, sink: int) -> int:
    """Every key goes to the task's terminal. So does a new size, between two bytes that UTF-8 lacks."""
    import termios
    import tty

    before = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, lambda *_: os.write(sink, b"\xff%rx%r\xff" % _size()))
    tty.setraw(0, termios.TCSANOW)
    try:
        return _follow(alloc, os.dup(sink))
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)


def _copy_input(sink: int) -> None:
    """In the background, a read of the terminal fails, where it would otherwise stop the step."""
    signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32))
    while True:
        try:
            content = os.read(0, 2**18)
            if not content:
                break
            while content:
                content = content[os.write(sink, content) :]
        except OSError as error:
            if not isinstance(error, BlockingIOError) and (not os.isatty(0) or _has_terminal()):
                break
            time.sleep(0.1)
    os.close(sink)


if __name__ == "__main__":
    os._exit(main())
