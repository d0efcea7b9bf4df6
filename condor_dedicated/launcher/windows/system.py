"""The calls of Windows that Python does not offer."""

import ctypes
import struct
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any, Optional

_KILL_ON_CLOSE = 0x2000
_SYNCHRONIZE = 0x100000
_TO_ADOPT = 0x901  # the rights to set a process's quota, and to resume and end it
_ALREADY_EXISTS = 183
_NO_DIALOGS = 0x8003
SUSPENDED = 0x4
_ctypes: Any = ctypes  # mypy knows its Windows functions only on Windows


@lru_cache(maxsize=None)
def _function(library: str, name: str) -> Any:
    function = getattr(_ctypes.WinDLL(library, use_last_error=True), name)
    function.restype = ctypes.c_void_p if name.startswith(("Create", "Open")) else ctypes.c_int
    return function


def _call(name: str, *arguments: object, library: str = "kernel32") -> Any:
    """Numbers are passed at the width of a handle."""
    return _function(library, name)(*(ctypes.c_void_p(a) if isinstance(a, int) else a for a in arguments))


def _must(name: str, *arguments: object) -> Any:
    result = _call(name, *arguments)
    if not result:
        raise OSError(0, f"{name} failed with error {_ctypes.get_last_error()}")
    return result


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION"""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("classes", ctypes.c_uint32 * 2),
        ("io", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class JobObject:
    """A Windows job object. Its members and their descendants end when this process does, in any way."""

    def __init__(self) -> None:
        self._handle = _must("CreateJobObjectW", None, None)
        limits = _Limits(flags=_KILL_ON_CLOSE)
        _must("SetInformationJobObject", self._handle, 9, ctypes.byref(limits), ctypes.sizeof(limits))

    def adopt(self, pid: int) -> None:
        """Take in a process that was started SUSPENDED, and so has no children yet, and let it run."""
        process = _must("OpenProcess", _TO_ADOPT, 0, pid)
        try:
            _must("AssignProcessToJobObject", self._handle, process)
            if _call("NtResumeProcess", process, library="ntdll"):
                raise OSError(0, "it cannot be resumed")
        finally:
            _call("CloseHandle", process)

    def terminate(self) -> None:
        _call("TerminateJobObject", self._handle, 1)

    def is_empty(self) -> bool:
        accounts = ctypes.create_string_buffer(48)  # JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
        _call("QueryInformationJobObject", self._handle, 1, accounts, len(accounts), None)
        return not struct.unpack_from("40xI", accounts.raw)[0]


def lock_host_wide(name: str) -> bool:
    """True for one process on this host, of any user, until it ends."""
    mutex = _call("CreateMutexW", None, 0, f"Global\\{name}")
    if mutex and _ctypes.get_last_error() == _ALREADY_EXISTS:
        _call("CloseHandle", mutex)
        return False
    return bool(mutex)


def wait_for_parent() -> bool:
    """Wait until it has ended. False if it cannot be watched. Under Wine, os.getppid crashes."""
    facts = (ctypes.c_size_t * 6)()  # PROCESS_BASIC_INFORMATION, which ends with the parent's id
    _call("NtQueryInformationProcess", -1, 0, facts, ctypes.sizeof(facts), None, library="ntdll")
    process = _call("OpenProcess", _SYNCHRONIZE, 0, facts[5])
    return bool(process) and _call("WaitForSingleObject", process, 0xFFFFFFFF) == 0


def disable_error_dialogs() -> None:
    """A crash or a missing DLL would otherwise wait for a click that never comes. Children inherit this."""
    _call("SetErrorMode", _NO_DIALOGS)


def registry_value(key: str, name: str) -> Optional[str]:
    """A value under HKLM\\SOFTWARE, as a 64-bit or else a 32-bit installer wrote it."""
    if sys.platform == "win32":
        import winreg

        for view in (winreg.KEY_WOW64_64KEY, winreg.KEY_WOW64_32KEY):
            root, access = winreg.HKEY_LOCAL_MACHINE, winreg.KEY_READ | view
            with suppress(OSError), winreg.OpenKey(root, f"SOFTWARE\\{key}", 0, access) as opened:
                return str(winreg.QueryValueEx(opened, name)[0])
    return None
