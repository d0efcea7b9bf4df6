"""The two kinds of host."""

import enum
import sys


class Platform(str, enum.Enum):
    """The family of a host's operating system."""

    UNIX = "unix"
    WINDOWS = "windows"


THIS_PLATFORM = Platform.WINDOWS if sys.platform == "win32" else Platform.UNIX
