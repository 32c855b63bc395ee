"""Helpers that run the `screener` command in subprocesses, with the current environment."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager

CLI_COMMAND = [sys.executable, "-m", "app"]


def run_cli(*arguments, input=None):
    return subprocess.run(
        [*CLI_COMMAND, *map(str, arguments)], input=input, capture_output=True, text=True, timeout=120
    )


def wait_until(predicate, timeout=90):
    """Poll `predicate` and return its first truthy result. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"The predicate was still false after {timeout} seconds."
        time.sleep(0.1)
    return value


@contextmanager
def run_server(log_path, *arguments):
    """Start a server on a free port and yield its process, with `.url`. Output is written to `log_path`."""
    with (
        log_path.open("w") as output,
        subprocess.Popen(
            [*CLI_COMMAND, *arguments, "--port", "0"], stdout=output, stderr=output, cwd=log_path.parent
        ) as process,
    ):

        def find_server_url():
            assert process.poll() is None, log_path.read_text()
            return re.search(r"Serving at ([\w:/.]+)", log_path.read_text())

        try:
            process.url = wait_until(find_server_url, timeout=300)[1]
            yield process
        finally:
            process.terminate()
