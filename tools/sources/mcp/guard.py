"""Runs a stdio server, and ends its whole process group when the client has gone. A script, for POSIX systems.

A client that gets SIGKILL cannot clean up, and a busy server may not notice that its input has closed. But the kernel
closes the client's end of that pipe however the client ends, and this process can see it without reading a byte.
On Windows the MCP SDK does the same with a job object.
"""

import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_SECONDS = 0.75  # Twice this stays under the 2 s after which the SDK sends signals of its own.


def main(command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # Unlike SIG_IGN, a handler is not passed on to the server.
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"Cannot run '{command[0]}': {error.strerror}. Install it, or give its full path as `command`.")
    os.close(1)  # The client learns of the server's death from the end of its output.
    ending = threading.Event()
    for watch in (server.wait, wait_for_hangup):
        threading.Thread(target=lambda watch=watch: (watch(), ending.set()), daemon=True).start()
    ending.wait()

    group = os.getpid()  # The SDK starts this script as the leader of a new session.
    try:
        with suppress(subprocess.TimeoutExpired):
            print(f"(exit status {server.wait(GRACE_SECONDS)})", file=sys.stderr, flush=True)
    finally:
        os.killpg(group, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.wait(GRACE_SECONDS)
        os.killpg(group, signal.SIGKILL)


def wait_for_hangup() -> None:
    poller = select.poll()
    poller.register(0, select.POLLHUP)
    while not poller.poll(500):
        pass


if __name__ == "__main__":
    main(sys.argv[1:])
