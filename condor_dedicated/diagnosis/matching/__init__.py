"""Which slots match a job, and how many of its nodes they hold."""
