from tests.support.engines import bindings, engine, status, tools_folder  # noqa: F401
