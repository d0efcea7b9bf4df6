#!/usr/bin/env python3
"""Returns once a server and a client on the given host have met."""

import socket
import sys
import time

if sys.argv[1] == "server":
    socket.create_server(("", 29501)).accept()
else:
    while socket.socket().connect_ex((sys.argv[2], 29501)):
        time.sleep(0.1)
