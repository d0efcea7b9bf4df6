"""Rules that change no verdict: warnings and notes, one module a subject."""
