import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from planfold.configs import Settings
from planfold.tools import load_tools

SECRET = "hunter2/open+sesame"


def plain(*arguments, **entry):
    script = str(Path(__file__).with_name("plain_server.py"))
    return {"command": sys.executable, "args": ["-S", script, *map(str, arguments)], **entry}


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document), encoding="utf-8")
    return path


def load(source, **settings):
    return {tool.name: tool for tool in load_tools(source, settings=Settings(**settings))}


def load_servers(folder, servers, **settings):
    return load(save(folder / "servers.json", {"mcpServers": servers}), **settings)


def about(tools):
    return json.loads(tools["about"].invoke({}))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


@contextmanager
def serving(app, port=0):
    """Run an ASGI app on loopback, and give its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=0.1))
    with socket.create_server(("127.0.0.1", port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        eventually(lambda: server.started)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def refusing():
    """The URL of a loopback port that is ours, but takes no connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"
