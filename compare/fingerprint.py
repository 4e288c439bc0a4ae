"""A digest of all that results depend on, so that those of another comparison are never reused."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..configs import Settings
from ..models import ScriptedModel
from ..tools.core.catalogue import Catalogue
from .checkpoints import unmerged_part


def fingerprint(log: Path, catalogue: Catalogue, model: Any, settings: Settings, *options: Any) -> str:
    tools = [
        [spec.name, spec.description, spec.declared, spec.returns, spec.tool.metadata, spec.tool.return_direct]
        for spec in catalogue
    ]
    facts = [
        version("planfold"),
        [_digest(part) for part in (log, unmerged_part(log)) if part],
        tools,
        model,
        settings.model_dump(exclude={"max_cost"}),  # A larger budget lets the same comparison go on.
        options,
    ]
    return hashlib.sha256(json.dumps(facts, default=_described, skipkeys=True).encode()).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _described(value: Any) -> Any:
    """What stays the same from one process to the next, as an address or a client's connections do not."""
    kind = type(value).__qualname__
    if isinstance(value, ScriptedModel):
        return [kind, value.replies]
    if isinstance(value, BaseModel):
        return [kind, {name: getattr(value, name, None) for name in type(value).model_fields}]
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if code := getattr(value, "__code__", None):
        return [code.co_qualname, code.co_code.hex(), [one for one in code.co_consts if isinstance(one, str | int)]]
    return kind
