"""Slurm's options and batch scripts, and the jobs that they make."""
