"""Following, mending, cancelling and listing jobs."""
