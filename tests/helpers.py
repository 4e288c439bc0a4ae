import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.tools import StructuredTool

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel

ROOT = Path(__file__).parents[1]
PATIENCE = 30
"""Seconds to wait for what should happen at once. Tests wait on events, and never measure time."""


def tool(function, effect=None, name=None, **metadata):
    key = "coroutine" if asyncio.iscoroutinefunction(function) else "func"
    return StructuredTool.from_function(
        **{key: function},
        name=name or function.__name__,
        description=function.__doc__ or function.__name__,
        metadata=metadata | ({"effect": effect} if effect else {}),
    )


def request(text="Do the job."):
    return {"messages": [{"role": "user", "content": text}]}


def planning(plan, answer="Done."):
    """For a ScriptedModel that is used again: the plan for each request, and then the answer."""
    return lambda prompt: answer if "\nResults:" in prompt else plan


def agent_for(replies, tools=(), strategy="llmcompiler", interrupt_on=None, checkpointer=None, **settings):
    model = ScriptedModel(replies)
    settings = Settings(**{"retry_backoff": 0} | settings)
    return create_agent(model, tools, strategy, None, interrupt_on, settings, checkpointer), model


def ask(replies, tools=(), text="Do the job.", **options):
    """The run record, with the prompts that the model received."""
    agent, model = agent_for(replies, tools, **options)
    return agent.invoke(request(text))["run"] | {"prompts": model.prompts}


def execute(plan, tools=(), **settings):
    agent, _ = agent_for([], tools, **settings)
    return agent.invoke({"messages": [], "saved_plan": plan})["run"]


def statuses(run):
    return {task["step"]: task["status"] for task in run["tasks"]}


def planfold(*arguments, cwd=None, stdin="", **variables):
    """The command line, in a process of its own."""
    command = [sys.executable, "-m", "planfold.cli", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, input=stdin, env=os.environ | variables, capture_output=True, text=True)


def require(found, program):
    """CI installs every program, so there a missing one is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found
