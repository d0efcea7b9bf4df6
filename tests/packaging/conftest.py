import sys

# These install with pip from an index, into Unix virtual environments, or build the packages.
collect_ignore_glob = ["test_install.py", "test_package_*.py"] if sys.platform == "win32" else []
