"""The launcher's parts for Windows. It starts Intel MPI's ranks itself, and those of others through smpd."""
