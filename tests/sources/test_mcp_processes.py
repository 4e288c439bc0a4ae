import gc
import json
import signal
import subprocess
import sys

import pytest

from tests.sources.helpers import about, eventually, has_ended, load_servers, plain, save

CLIENT = """
import sys
from planfold.tools import load_tools
tools = {tool.name: tool for tool in load_tools(sys.argv[1])}
print(tools["about"].invoke({}), flush=True)
input()
"""


@pytest.mark.parametrize("ending", [None, signal.SIGKILL], ids=["exit", "SIGKILL"])
def test_a_server_that_ignores_its_input_and_sigterm_does_not_outlive_us(tmp_path, ending):
    path = save(tmp_path / "servers.json", {"mcpServers": {"one": plain("stubborn=1")}})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", CLIENT, path], text=True, **pipes) as client:
        server = json.loads(client.stdout.readline())
        assert not has_ended(server["pid"]) and not has_ended(server["helper"])
        if ending:
            client.send_signal(ending)
        assert client.communicate("\n")[1] == ""
    eventually(lambda: has_ended(server["pid"]) and has_ended(server["helper"]))


def test_a_server_stops_when_its_last_tool_is_dropped(tmp_path):
    tools = load_servers(tmp_path, {"one": plain()})
    pid, kept = about(tools)["pid"], tools["count"]
    del tools
    gc.collect()
    assert kept.invoke({}) == "1" and not has_ended(pid)
    del kept
    gc.collect()
    eventually(lambda: has_ended(pid))
