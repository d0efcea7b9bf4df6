"""HTCondor's numbers in a job's ad."""

IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5  # JobStatus
SCHEDULER_UNIVERSE, MPI_UNIVERSE, PARALLEL_UNIVERSE = 7, 8, 11
SPOOLING = 16  # a HoldReasonCode
