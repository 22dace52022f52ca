"""The wheel's commands, which become the programs that it holds."""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores this signal, and a program inherits that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", name), [name, *sys.argv[1:]])


def into() -> None:
    _become("into")


def intod() -> None:
    _become("intod")
