"""Fixtures that every suite shares."""

import pytest
from daemons import bare, root, rooted  # noqa: F401
from harness import Folder
from postgresql_tables import Database
from servers import mongodb, mysql, postgresql  # noqa: F401


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def postgresql_database(postgresql):  # noqa: F811
    return Database(postgresql, postgresql.new_database())


@pytest.fixture
def pg(postgresql_database):
    """A PostgreSQL database without tables. Emptying one is quicker than making one."""
    postgresql_database.sql(
        "DROP SCHEMA IF EXISTS public, other CASCADE; CREATE SCHEMA public;"
        "GRANT USAGE ON SCHEMA public TO PUBLIC"
    )
    return postgresql_database
