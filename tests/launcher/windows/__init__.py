"""The launcher for Windows nodes."""
