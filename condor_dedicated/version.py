"""The release number, apart from the package itself so that any layer can import it."""

__version__ = "0.1.0"
