"""One node: its job, options, environment, processes and output."""
