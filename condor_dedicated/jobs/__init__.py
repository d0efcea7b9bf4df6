"""A job, from what the user asked for to how it ended."""
