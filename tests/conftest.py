"""Fixtures that every suite shares."""

import os
import signal
import socket

import pytest
from daemons import bare, root, rooted  # noqa: F401
from harness import Folder
from postgresql_tables import Database
from remote_servers import minio, s3, sshd, web  # noqa: F401
from servers import mongodb, mysql, postgresql  # noqa: F401

# A shell starts a background job with Ctrl-C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may reach AWS, or use the credentials of whoever runs it. What names no server of its own
# meets this port, which is ours and takes no connection.
NOBODY = socket.socket()
NOBODY.bind(("127.0.0.1", 0))
for name in [name for name in os.environ if name.startswith("AWS_") or name == "SSH_AUTH_SOCK"]:
    del os.environ[name]
os.environ.update(
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{NOBODY.getsockname()[1]}",
    AWS_EC2_METADATA_SERVICE_ENDPOINT=f"http://127.0.0.1:{NOBODY.getsockname()[1]}",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    no_proxy="127.0.0.1,localhost",
)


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
