"""The one exception that reaches users."""


class Problem(Exception):
    """Something that the user can act on. Its message is printed as it stands, with no traceback."""
