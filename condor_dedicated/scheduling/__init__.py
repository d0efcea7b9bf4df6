"""What acts on the dedicated scheduler's queue: reservations and turns."""
