"""Starts condor-dedicated from the folder beside its .exe, which holds this file as a zip archive."""

import os
import sys

sys.path[0] = os.path.join(os.path.dirname(os.path.abspath(sys.path[0])), "lib")

from condor_dedicated.cli.main import main  # noqa: E402

main()
