"""Slurm's commands. Each reads its flags, calls the job model, and prints Slurm's format."""
