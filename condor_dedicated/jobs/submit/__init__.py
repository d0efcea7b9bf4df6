"""From a JobSpec to the queue."""
