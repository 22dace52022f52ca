"""A standalone Spark master with two workers of one core each, all on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from servers import HOST, free_port, wait_until

# Spark's own daemons cannot go without their pages, which are bound to SPARK_LOCAL_IP.
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.master.rest.enabled": "false",
    "spark.driver.host": HOST,
    "spark.driver.bindAddress": HOST,
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.cores.max": "2",
}


class Cluster:
    """`variables` are the environment in which a client finds it."""

    def __init__(self, home, java_options="", scratch=None):
        self.home = Path(home)
        self.scratch = tempfile.TemporaryDirectory(prefix="into-spark-", dir=scratch)
        self.path = Path(self.scratch.name)
        self.port = free_port()
        self.url = f"spark://{HOST}:{self.port}"
        self.processes = {}
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.path),
            "SPARK_HOME": str(self.home),
            "SPARK_CONF_DIR": str(self.path),
            "SPARK_LOCAL_DIRS": str(self.path),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_LOCAL_HOSTNAME": HOST,
            "PYSPARK_PYTHON": sys.executable,
            "JAVA_TOOL_OPTIONS": f"-Djava.net.preferIPv4Stack=true {java_options}",
        }

    def __enter__(self):
        lines = [f"{name} {value}\n" for name, value in SETTINGS.items()]
        (self.path / "spark-defaults.conf").write_text("".join(lines))
        try:
            self.start("master", "master.Master", "--port", self.port)
            self.wait_for("master", "I have been elected leader")
            self.start_workers("first", "second")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)
        self.scratch.cleanup()

    def start(self, name, kind, *words):
        command = [self.home / "bin/spark-class", f"org.apache.spark.deploy.{kind}"]
        with open(self.path / f"{name}.log", "wb") as log:
            self.processes[name] = subprocess.Popen(
                [*command, "--host", HOST, "--webui-port", "0", *map(str, words)],
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start_workers(self, *names):
        for name in names:
            self.start(name, "worker.Worker", "-c", 1, "-m", "2g", "-d", self.path / name, self.url)
        for name in names:
            self.wait_for(name, "Successfully registered with master")

    def wait_for(self, name, words):
        log = self.path / f"{name}.log"
        process = self.processes[name]
        wait_until(lambda: words in log.read_text() or process.poll() is not None, name)
        assert process.poll() is None, log.read_text()

    def members(self, name):
        """The processes of a daemon's session: its executors, their Python and their programs."""
        found = []
        for entry in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                found += [int(entry)] if os.getsid(int(entry)) == self.processes[name].pid else []
        return found

    def kill(self, name):
        """As if its machine had lost power."""
        for member in self.members(name):
            with suppress(ProcessLookupError):
                os.kill(member, signal.SIGKILL)
        self.processes.pop(name).wait()

    def logs(self):
        files = [*self.path.glob("*.log"), *self.path.glob("*/app-*/*/std*")]
        return "".join(each.read_text(errors="replace") for each in files)
