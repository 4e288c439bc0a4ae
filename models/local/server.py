"""llama.cpp's OpenAI-compatible server, inside this process and on loopback."""

import atexit
import os
import secrets
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...configs import PlanfoldError


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str


_lock = threading.Lock()
_running: dict[tuple[Path, int], tuple[Any, Endpoint]] = {}
atexit.register(_running.clear)  # Dropping a server stops it.


def serve(weights: Path, context: int) -> Endpoint:
    """Start a server for `weights`, unless this process has one."""
    with _lock:
        if (weights, context) not in _running:
            _running[weights, context] = _start(weights, context)
        return _running[weights, context][1]


def _start(weights: Path, context: int) -> tuple[Any, Endpoint]:
    import xllamacpp

    llama: Any = xllamacpp  # A compiled module with no type information.
    key = secrets.token_urlsafe()  # Keeps other users and web pages off the port.
    params = llama.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.port, params.api_keys, params.ui = ["127.0.0.1"], 0, [key], False
    params.n_ctx, params.n_parallel = context, 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads(params.cpuparams.n_threads)
    # Holds the planner's prefix while the joiner runs. The default of 8 GB is more than many laptops have free.
    params.cache_ram_mib = 512
    # Weights are repacked for the CPU as they load, so a memory map would hold them twice.
    params.load_mode = llama.llama_load_mode.LLAMA_LOAD_MODE_NONE
    params.warmup, params.verbosity = False, -1
    try:
        server = llama.Server(params)
    except RuntimeError as error:
        raise PlanfoldError(f"llama.cpp cannot load {weights}: {error} If the file is damaged, delete it.") from error
    return server, Endpoint(server.listening_address, key)


def _threads(suggested: int) -> int:
    # A container may see more cores than it may use, and llama.cpp slows sharply with more threads than cores.
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(suggested, usable) if suggested > 0 else usable
