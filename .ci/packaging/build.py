"""Builds the packages: build.py SCRATCH DIR KIND..., in the environment that .ci/package makes."""

import shutil
import subprocess
import sys
from pathlib import Path

import linux
import pyz
import windows
from payload import build_payload

BUILDERS = {"deb": linux.build_deb, "rpm": linux.build_rpm, "pyz": pyz.build_pyz, "zip": windows.build_zip}


def main(scratch: str, folder: str, *kinds: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    payload = build_payload(Path(scratch, "payload"))
    for kind in dict.fromkeys(kinds):
        work = Path(scratch, kind)
        work.mkdir()
        print(shutil.copy(BUILDERS[kind](payload, work), folder), flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.stdout}{error}")
