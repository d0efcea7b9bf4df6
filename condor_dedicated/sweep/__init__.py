"""Runs one program over many parameters, each task in a folder of its own."""
