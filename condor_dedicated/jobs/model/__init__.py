"""What a job is, and what has become of it."""
