"""A snapshot's ads as hosts, slots, jobs and claims."""
