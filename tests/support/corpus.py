"""The recorded pools, and the program as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

CORPUS = Path(__file__).parents[1] / "data" / "corpus"
TRUTH = json.loads((CORPUS / "truth.json").read_text())


def program(*arguments, **options):
    """Runs condor-dedicated as a user would."""
    command = [sys.executable, "-m", "condor_dedicated", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
