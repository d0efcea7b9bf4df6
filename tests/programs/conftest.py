from tests.windows.conftest import binaries  # noqa: F401
