"""The one way back for a job's files, from a node to the submit host."""
