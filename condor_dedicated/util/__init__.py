"""Errors, files and phrases, which every layer may use."""
