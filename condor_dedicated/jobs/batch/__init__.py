"""The front end for Slurm's batch scripts."""
