"""Proving that the pool runs parallel jobs."""
