# Right: two ranks, and a folder of results. Each node's chirp goes through a relay that, like the shadow of a
# Windows submit host, leaves some calls unanswered.  Got: the job hangs at its first lstat.
condor-dedicated wrappers w; cp ~/openmpi prog
printf '#!/bin/sh\n./prog 0; mkdir -p results; echo done > results/$OMPI_COMM_WORLD_RANK\n' > rank.sh; chmod +x rank.sh
cat > relay.py <<'X'
#!/usr/bin/env python3
import os, re, socket, subprocess, sys, threading
UNKNOWN = re.compile(rb"([ps](read|write)|rmall|f?statfs|[fl]?chown|fchmod|f?truncate|(sym|read)?link|lstat) ")
config = os.environ.get("_CONDOR_CHIRP_CONFIG", ".chirp.config")
host, port, cookie = open(config).read().split()
server = socket.create_server(("127.0.0.1", 0))
def pump(source, sink):
    while data := source.recv(65536):
        if UNKNOWN.match(data):
            print("unanswered:", data.split()[0].decode(), file=sys.stderr, flush=True)
        else:
            sink.sendall(data)
def serve():
    while True:
        ends = server.accept()[0], socket.create_connection((host, int(port)))
        for pair in (ends, ends[::-1]):
            threading.Thread(target=pump, args=pair, daemon=True).start()
threading.Thread(target=serve, daemon=True).start()
open("/tmp/chirp", "w").write(f"127.0.0.1 {server.getsockname()[1]} {cookie}")
ad = re.sub(r"(?m)^CondorPlatform = .*", 'CondorPlatform = "$CondorPlatform: x86_64_Windows10 $"', open(os.environ["_CONDOR_JOB_AD"]).read())
open("/tmp/job.ad", "w").write(ad)
sys.exit(subprocess.call(["sh", "openmpiscript", "./rank.sh"], env={**os.environ, "_CONDOR_CHIRP_CONFIG": "/tmp/chirp", "_CONDOR_JOB_AD": "/tmp/job.ad"}))
X
chmod +x relay.py
condor_submit <<'X'
universe = parallel
executable = relay.py
transfer_input_files = w/openmpiscript, prog, rank.sh
should_transfer_files = yes
machine_count = 2
output = out.$(Node)
error = err.$(Node)
log = log
queue
X
condor_wait -wait 170 log; cat err.*
[ "$(grep -o size=2 out.0 | wc -l)" = 2 ] && [ -s results/0 ] && [ -s results/1 ] && ! grep -q unanswered err.*
