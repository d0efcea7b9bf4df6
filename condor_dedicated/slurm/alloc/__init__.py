"""`alloc`, which is salloc: a batch job whose script is a shell on the submit host."""
