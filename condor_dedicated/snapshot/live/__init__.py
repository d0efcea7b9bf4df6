"""Takes a snapshot of a running pool."""
