"""Replaces the users, hosts, addresses and paths in a snapshot."""
