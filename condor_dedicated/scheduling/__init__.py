"""What acts on the dedicated scheduler's queue: the planner, reservations, the order of the line, and usage."""
