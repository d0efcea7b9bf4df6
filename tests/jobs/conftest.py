from tests.support.job_fixtures import command, plain_login, schedd  # noqa: F401
