"""What acts on the dedicated scheduler's queue: the planner, reservations, the line's order, and usage."""
