"""What the launcher and the package both know. The package imports nothing else of the launcher."""
