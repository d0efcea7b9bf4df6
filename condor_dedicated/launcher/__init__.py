"""The MPI launcher that runs on every node of a parallel job. Standard library only, Python 3.6 or later."""
