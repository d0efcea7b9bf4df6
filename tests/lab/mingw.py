"""Cross-compiling Windows programs with MinGW, on a host of its own."""

import shutil

from tests.lab import image
from tests.lab.host import Host


def build(script, binds, folder, target):
    """Run `script` on a host that is kept in `folder` meanwhile, and copy its /out to `target`."""
    layers = [image.layer("gcc-mingw-w64-x86-64-win32"), image.base()]
    host = Host("compiler", "127.0.0.1", folder / "host", layers, binds)
    try:
        host.run(script, timeout=600)
        shutil.copytree(host.path("/out"), target)
    finally:
        host.halt()
    shutil.rmtree(folder / "host")
