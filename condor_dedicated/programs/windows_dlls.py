"""The DLLs that a job need not bring to a Windows execute node. Names are in lower case."""

from __future__ import annotations

import re

_OF_WINDOWS = """
    aclui activeds advapi32 advpack amsi apphelp atl authz avicap32 avifil32 avrt bcrypt bcryptprimitives
    bluetoothapis cabinet cfgmgr32 cldapi clusapi combase comctl32 comdlg32 comsvcs coremessaging credui
    crtdll crypt32 cryptbase cryptdll cryptnet cryptsp cryptui cryptxml d2d1 d3d8 d3d9 d3d10 d3d10_1 d3d11
    d3d12 d3dcompiler_47 dbgcore dbgeng dbghelp dciman32 dcomp ddraw dhcpcsvc dhcpcsvc6 dinput dinput8
    directml dnsapi dsound dsparse dsrole dwmapi dwrite dxcore dxgi dxva2 esent evr faultrep fltlib fontsub
    fwpuclnt gdi32 gdiplus glu32 hid httpapi icu icuin icuuc imagehlp imm32 iphlpapi kernel32 kernelbase
    ktmw32 loadperf logoncli lz32 magnification mapi32 mf mfc42 mfc42u mfplat mfreadwrite mlang mmdevapi mpr
    mprapi msacm32 mscms mscoree msctf msi msimg32 mspatcha msvcirt msvcp60 msvcp_win msvcrt msvfw32 mswsock
    ncrypt netapi32 netutils newdev normaliz ntdll ntdsapi odbc32 odbccp32 ole32 oleacc oleaut32 oledlg
    opengl32 pdh powrprof profapi propsys psapi qwave rasapi32 resutils rpcrt4 rstrtmgr samcli schannel
    sechost secur32 sensapi setupapi sfc shcore shell32 shfolder shlwapi snmpapi srvcli sspicli tapi32 tbs
    tdh traffic ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version virtdisk vssapi
    webservices websocket wer wevtapi win32u windowscodecs winhttp wininet winmm winscard winspool winsta
    wintrust winusb wkscli wlanapi wldap32 wldp ws2_32 wsnmp32 wsock32 wtsapi32 xinput1_4 xinput9_1_0
    xmllite
"""
_NAMES = frozenset(_OF_WINDOWS.split())
_FAMILIES = re.compile(
    r"(api|ext)-ms-.*"  # API sets, which the loader resolves itself
    # The Visual C++ redistributable since 2015, which HTCondor needs too. Its debug DLLs end in d.
    r"|(vcruntime|msvcp|concrt|vcomp|vcamp|vccorlib)140(_[12]|_threads|_atomic_wait|_codecvt_ids)?"
    r"|nvcuda|nvml|nvapi64|opencl|vulkan-1|amdhip64(_\d+)?"  # these belong to the node's graphics driver
)
_MPIS = {
    "msmpi": re.compile(r"msmpi(res)?"),
    "mpich2": re.compile(r"f?mpich2\w*|mpe"),
    "intel": re.compile(r"impi(mt)?|libfabric"),
}


def _stem(name: str) -> str:
    return name.removesuffix(".dll").removesuffix(".drv")


def is_provided(name: str) -> bool:
    return _stem(name) in _NAMES or bool(_FAMILIES.fullmatch(_stem(name)))


def mpi_of(name: str) -> str | None:
    """The MPI whose runtime this is."""
    return next((mpi for mpi, pattern in _MPIS.items() if pattern.fullmatch(_stem(name))), None)


def stays_on_nodes(name: str) -> bool:
    """Whether it is of an MPI that is installed there, and must match its smpd. Intel MPI's can travel."""
    return mpi_of(name) not in (None, "intel")
