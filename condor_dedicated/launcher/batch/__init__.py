"""Running a Slurm batch script: once, on node 0, with steps that span the job's nodes."""
