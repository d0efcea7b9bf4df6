"""The course of a job on its nodes, from their meeting to their exit."""
