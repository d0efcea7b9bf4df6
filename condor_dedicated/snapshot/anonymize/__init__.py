"""Replaces the users, hosts and addresses in a snapshot."""
