"""Tests of the launcher. Other tests may use its MPIs (mpis.py), program (ranks.c) and jobs (jobs.py)."""
