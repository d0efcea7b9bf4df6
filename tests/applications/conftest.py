"""These tests install some gigabytes, so they run only when their folder is named."""

from pathlib import Path

HERE = Path(__file__).parent


def pytest_collection_modifyitems(config, items):
    named = (Path(config.invocation_params.dir, word.partition("::")[0]).resolve() for word in config.args)
    if not any(path.is_relative_to(HERE) for path in named):
        config.hook.pytest_deselected(items=[item for item in items if item.path.is_relative_to(HERE)])
        items[:] = [item for item in items if not item.path.is_relative_to(HERE)]
