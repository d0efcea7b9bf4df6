"""Stand-ins for smpd and mpiexec of MS-MPI and MPICH2. They refuse all but the documented command lines.

They start, watch and stop ranks as the real ones do, but carry no MPI messages: each rank is alone.
"""

import json
import os
import queue
import re
import socket
import subprocess
import sys
import threading

MPI, TOOL, _, *WORDS = sys.argv[1:]
LINE = " ".join(WORDS)
MPICH2 = MPI == "mpich2"
NOPROMPT = " -noprompt" if MPICH2 else ""
PHRASE = os.environ.get("SMPD_OPTION_PHRASE", "")


def refuse(why):
    print(f"{MPI} {TOOL} refuses {why}: {LINE}", file=sys.stderr, flush=True)
    os._exit(64)


def background(action, *arguments):
    threading.Thread(target=action, args=arguments, daemon=True).start()


def say(connection, **message):
    connection.sendall(json.dumps(message).encode() + b"\n")


def call(host, port, **message):
    connection = socket.create_connection((host, int(port)))
    say(connection, phrase=PHRASE, **message)
    return connection


def attend(connection):
    requests = connection.makefile("rb")
    request = json.loads(requests.readline() or "null")
    if not request or request["phrase"] != PHRASE:
        return connection.close()
    if request["do"] == "-shutdown":
        os._exit(0)
    if request["do"] == "-status":
        return say(connection, running=True)
    children = {
        rank: subprocess.Popen(
            request["words"],
            env={**os.environ, "PMI_RANK": str(rank)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        for rank in request["ranks"]
    }

    def follow(child):
        say(connection, output=child.stdout.read().decode("latin-1"), status=child.wait())

    for child in children.values():
        background(follow, child)
    requests.readline()
    for child in children.values():
        child.kill()  # not its children
    return None


def serve(port):
    listener = socket.socket()
    try:
        listener.bind(("", port))
    except OSError:
        return  # without a word
    listener.listen()

    def crash_when_told():
        while not os.path.exists("crash-smpd"):
            threading.Event().wait(0.2)
        os._exit(3)

    background(crash_when_told)
    while True:
        background(attend, listener.accept()[0])


def smpd():
    if found := re.fullmatch(rf"(?:-p (\d+) -d 0|-d 0 -p (\d+)){NOPROMPT}", LINE):
        serve(int(found[1] or found[2]))
    elif MPICH2 and (found := re.fullmatch(r"-p (\d+) (-status|-shutdown) (\S+)", LINE)):
        try:
            running = call(found[3], found[1], do=found[2]).recv(1)
        except OSError:
            running = False
        print(f"{'' if running else 'no '}smpd running on {found[3]}")
    else:
        refuse("this command line")


def mpiexec():
    found = re.fullmatch(rf"-p (\d+){NOPROMPT} -wdir \.( -exitcodes)? -hosts (\d+) (.+)", LINE)
    if not found:
        refuse("this command line")
    rest, count = found[4].split(), 2 * int(found[3])
    hosts, words = dict(zip(rest[:count:2], map(int, rest[1:count:2]))), rest[count:]
    if len(hosts) * 2 != count or not words or not all(hosts.values()):
        refuse("these hosts")
    if "REAL_SMPD" in os.environ:  # whose protocol we do not speak
        socket.create_connection((*hosts, int(found[1]))).close()
        os._exit(subprocess.call(words))
    events, connections, size = queue.Queue(), [], 0

    def listen(connection):
        try:
            for line in connection.makefile("rb"):
                events.put(json.loads(line))
        finally:
            events.put(None)

    for host, ranks in hosts.items():
        connections.append(call(host, found[1], do="run", words=words, ranks=[*range(size, size + ranks)]))
        background(listen, connections[-1])
        size += ranks
    status = 0
    for _ in range(size):
        event = events.get()
        if event is None:
            print("mpiexec lost an smpd", file=sys.stderr, flush=True)
            os._exit(255)
        os.write(1, event["output"].replace("\r", "").encode("latin-1"))
        if event["status"] and not status:
            status = event["status"]
            for connection in connections:
                say(connection, do="stop")
    os._exit(status)


if MPICH2 and len(PHRASE) < 32:
    refuse("a short or default passphrase")
if not MPICH2 and not os.environ.get("SMPD_MANAGER_PORT", "0").isdigit():
    refuse("a range in SMPD_MANAGER_PORT")
{"smpd": smpd, "mpiexec": mpiexec}[TOOL]()
