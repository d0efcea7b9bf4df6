"""windows_shadow.py COMMAND... runs within a job, and gives the command the chirp of a Windows submit host.

The calls that such a shadow lacks get no answer, and rename replaces no file.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading

NOT_ON_WINDOWS = re.compile(
    r"[ps](read|write)|rmall|f?statfs|[fl]?chown|fchmod|f?truncate|(sym|read)?link|lstat"
)


def _exists(address, cookie, path):
    with socket.create_connection(address) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"cookie %s\n" % cookie)
        replies.readline()
        connection.sendall(b"stat %s\n" % path)
        return int(replies.readline()) >= 0


def _requests(node, starter, address, cookie):
    with node.makefile("rb") as lines:
        for line in lines:
            name, *words = re.findall(rb"(?:\\.|[^\s\\])+", line)
            if NOT_ON_WINDOWS.fullmatch(name.decode()):
                print("unanswered:", name.decode(), file=sys.stderr, flush=True)
            elif name == b"rename" and _exists(address, cookie, words[1]):
                node.sendall(b"-4\n")
            else:
                starter.sendall(line + (lines.read(int(words[1])) if name == b"write" else b""))
    starter.shutdown(socket.SHUT_WR)


def _replies(node, starter):
    with node, starter:
        while content := starter.recv(2**16):
            node.sendall(content)


def _serve(listener, address, cookie):
    while True:
        ends = listener.accept()[0], socket.create_connection(address)
        for end in ends:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_requests, args=(*ends, address, cookie), daemon=True).start()
        threading.Thread(target=_replies, args=ends, daemon=True).start()


def main(command):
    with open(os.environ.get("_CONDOR_CHIRP_CONFIG", ".chirp.config")) as file:
        host, port, cookie = file.read().split()
    with open(os.environ["_CONDOR_JOB_AD"]) as file:
        ad = re.sub("(?m)^(CondorPlatform = ).*", r'\1"$CondorPlatform: x86_64_Windows10 $"', file.read())
    listener = socket.create_server(("127.0.0.1", 0))
    threading.excepthook = lambda _: None  # either side may hang up
    threading.Thread(target=_serve, args=(listener, (host, int(port)), cookie.encode()), daemon=True).start()
    files = {"_CONDOR_CHIRP_CONFIG": f"127.0.0.1 {listener.getsockname()[1]} {cookie}", "_CONDOR_JOB_AD": ad}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        for name, text in files.items():
            os.environ[name] = f"{folder}/{name}"
            with open(os.environ[name], "w") as file:
                file.write(text)
        child = subprocess.Popen(command)
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
