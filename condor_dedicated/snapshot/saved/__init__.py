"""Reads a snapshot from files, and writes one."""
