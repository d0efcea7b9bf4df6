import os


def pytest_collection_modifyitems(config, items):
    """Installing with each tool on every role takes minutes of CPU, so it runs only with LAB_PACKAGES=1."""
    if not os.environ.get("LAB_PACKAGES"):
        heavy = [item for item in items if item.path.name == "test_from_packages.py"]
        config.hook.pytest_deselected(items=heavy)
        items[:] = [item for item in items if item not in heavy]
