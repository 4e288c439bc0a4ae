"""Real servers on loopback, each in a temporary folder and stopped on leaving."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_PATIENCE = 120


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(is_ready: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not is_ready():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {_PATIENCE} s for {what}.")
        time.sleep(0.05)


@contextmanager
def listening(command: Sequence[object], port: int, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*map(str, command)], stdout=log, stderr=log, **options)

        def accepts() -> bool:
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{command[0]} exited:\n{log.read()[-3000:].decode(errors='replace')}")
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_until(accepts, str(command[0]))
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def postgres_folder() -> Path | None:
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


@contextmanager
def postgres() -> Iterator[str]:
    if not (programs := postgres_folder()):
        raise RuntimeError("Postgres is not installed. On Debian: apt-get install postgresql")
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        setup = [programs / "initdb", "-D", folder, "-U", "planfold", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, user=user, cwd=folder)
        server = [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-N", 200]
        with listening(server, port, user=user, cwd=folder):
            probe = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "planfold"]
            wait_until(lambda: subprocess.run(probe).returncode == 0, "Postgres")
            yield f"postgresql://planfold@127.0.0.1:{port}/postgres"


@contextmanager
def redis() -> Iterator[str]:
    with listening(["redis-server", "--bind", "127.0.0.1", "--port", port := free_port(), "--save", ""], port):
        yield f"redis://127.0.0.1:{port}/0"
