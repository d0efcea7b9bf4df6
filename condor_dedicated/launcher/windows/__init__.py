"""The launcher's parts for Windows, where MS-MPI and MPICH2 start their ranks through smpd."""
