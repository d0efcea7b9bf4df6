"""One module for each MPI."""
