"""This host's addresses, and listening on one."""

import ctypes
import os
import socket
import sys
import time
from contextlib import suppress
from ipaddress import ip_address, ip_interface, ip_network
from typing import Callable, List, NamedTuple, Optional, Sequence, Tuple

from ..net.link import Link
from ..net.messages import Contact, Message
from .failure import Failure
from .job import JobContext
from .options import Options
from .processes import background


class Interface(NamedTuple):
    """A network interface of this host."""

    name: str  # empty where the system does not say
    address: str
    subnet: str


def choose_interface(job: JobContext, options: Options, excluded: Sequence[str] = ()) -> Interface:
    """The interface in --network, or else the one with HTCondor's address, or the best that is left."""
    network, own = options.network, job.address
    every = sorted(interfaces(), key=lambda one: (one.address != own, ":" in one.address))
    if network:
        fitting = [one for one in every if _matches(one, network)]
        wanted = f"in {network}"
    else:
        usable = [one for one in every if one.address == own or not ip_address(one.address).is_loopback]
        fitting = [one for one in usable if not any(_matches(one, name) for name in excluded)]
        wanted = f"outside {', '.join(excluded) or 'the loopback network'}"
    if not fitting:
        found = ", ".join(f"{one.name} {one.address}".strip() for one in every)
        raise Failure(f"has no address {wanted}, only {found}")
    return fitting[0]


def _matches(interface: Interface, network: str) -> bool:
    try:
        return ip_address(interface.address) in ip_network(network, strict=False)
    except ValueError:
        return interface.name == network


def listen(address: str, ports: Optional[Tuple[int, int]]) -> socket.socket:
    """In a range, the search starts at random: other nodes and jobs on this host search it too."""
    refusal, every = None, range(ports[0], ports[1] + 1) if ports else range(1)
    start = int.from_bytes(os.urandom(2), "big") % len(every)
    for port in (*every[start:], *every[:start]):
        listener = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            if os.name != "nt":  # there it would let two listeners share the port
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, port))
            listener.listen(4096)
            return listener
        except OSError as error:
            listener.close()
            refusal = error.strerror
    where = f"{address}, ports {ports[0]}-{ports[1]}" if ports else address
    raise Failure(f"cannot listen on {where}: {refusal}")


def accept_callers(listener: socket.socket, attend: Callable[[socket.socket], None]) -> None:
    """Until the listener is closed, `attend` gets each connection, in a thread of its own."""

    def accept() -> None:
        while listener.fileno() >= 0:
            try:
                background(attend, listener.accept()[0])
            except OSError:
                time.sleep(0.05)  # out of descriptors, until a connection times out

    background(accept)


def serve_callers(
    serve: Callable[[Link, Message], None],
    address: str = "127.0.0.1",
    ports: Optional[Tuple[int, int]] = None,
) -> Contact:
    """`serve` gets each caller's link and first message, in a thread."""
    listener, key = listen(address, ports), os.urandom(32)

    def attend(connection: socket.socket) -> None:
        with suppress(OSError), connection:
            connection.settimeout(60)
            link = Link(connection, key, accepting=True)
            request = link.receive()
            connection.settimeout(None)
            serve(link, request)

    accept_callers(listener, attend)
    return Contact(address, listener.getsockname()[1], key.hex())


def interfaces() -> List[Interface]:
    if sys.platform == "linux":
        found = _linux_addresses()
    else:
        addresses = {str(entry[4][0]) for entry in socket.getaddrinfo(socket.gethostname(), None)}
        found = [("", address.partition("%")[0]) for address in sorted(addresses)]
    parsed = [(name, ip_interface(address)) for name, address in found]
    usable = [(name, one) for name, one in parsed if one.version == 4 or not one.ip.is_link_local]
    return [Interface(name, str(one.ip), str(one.network)) for name, one in usable]


class _IfAddrs(ctypes.Structure):
    """struct ifaddrs"""

    _fields_ = (
        ("next", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("flags", ctypes.c_uint),
        ("address", ctypes.c_void_p),
        ("mask", ctypes.c_void_p),
    )


def _linux_addresses() -> List[Tuple[str, str]]:
    """The name and ADDRESS/BITS of each interface that is up. Python has no call for getifaddrs(3)."""
    places = {int(socket.AF_INET): (4, 4), int(socket.AF_INET6): (8, 16)}  # in sockaddr_in and sockaddr_in6
    libc, first, found = ctypes.CDLL(None), ctypes.c_void_p(), []
    if libc.getifaddrs(ctypes.byref(first)):
        raise Failure("cannot list its network interfaces")
    pointer = first.value
    while pointer:
        entry = _IfAddrs.from_address(pointer)
        family = ctypes.c_ushort.from_address(entry.address).value if entry.address else 0
        if family in places and entry.mask and entry.flags & 1:
            offset, size = places[family]
            address = socket.inet_ntop(family, ctypes.string_at(entry.address + offset, size))
            bits = sum(bin(byte).count("1") for byte in ctypes.string_at(entry.mask + offset, size))
            found.append((os.fsdecode(entry.name), f"{address}/{bits}"))
        pointer = entry.next
    libc.freeifaddrs(first)
    return found
