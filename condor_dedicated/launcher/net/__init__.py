"""Talking to the submit host by chirp, and to the other nodes by messages."""
