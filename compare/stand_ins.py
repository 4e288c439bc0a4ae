"""Tools that look like the user's, but hold none of their code. The agent is given only these."""

from typing import Any, NoReturn

from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool

from ..tools.core.spec import ToolSpec

PLAYBACK = "planfold_playback"
"""The key under which a turn's config holds its Playback."""


class StandIn(BaseTool):
    def _run(self, /, **args: Any) -> NoReturn:
        raise NotImplementedError("A stand-in is only awaited.")

    async def _arun(self, /, **args: Any) -> Any:
        return await ensure_config().get("configurable", {})[PLAYBACK].answer(self.name, args)


def stand_in(spec: ToolSpec) -> BaseTool:
    return StandIn(
        name=spec.name,
        description=spec.description,
        args_schema=spec.declared,
        return_direct=spec.tool.return_direct,
        metadata=(spec.tool.metadata or {}) | {"output_schema": spec.returns},
    )
