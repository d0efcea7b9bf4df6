#!/usr/bin/python3 -I
"""Starts condor-dedicated from the folder in which its package keeps it."""

import os
import sys

prefix = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.insert(0, os.path.join(prefix, "share", "condor-dedicated"))

from condor_dedicated.cli.main import main  # noqa: E402

main()
