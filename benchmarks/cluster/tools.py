"""The cluster's tools. Each call is logged with the process that made it."""

import asyncio
import json
import os

from langchain_core.tools import tool


def _log(name: str, job: str) -> None:
    with open(os.environ["CALL_LOG"], "a", encoding="utf-8") as log:
        log.write(json.dumps({"tool": name, "job": job, "process": os.getpid()}) + "\n")


@tool
async def look_up(job: str, seconds: float) -> str:
    """Look a job up."""
    _log("look_up", job)
    await asyncio.sleep(seconds)
    return job


@tool
async def ship(job: str) -> str:
    """Ship a job."""
    _log("ship", job)
    return f"shipped {job}"


look_up.metadata, ship.metadata = {"effect": "read"}, {"effect": "write"}
