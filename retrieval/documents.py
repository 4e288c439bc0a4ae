"""The text that stands for a tool."""

from ..tools.core.spec import ToolSpec

_DESCRIPTION_CHARS = 2000
_PARAMETER_CHARS = 200
_PARAMETERS = 30


def documentation(spec: ToolSpec) -> str:
    """The name, the description and the parameters, a line each. Stored work is filed under this text."""
    lines = [spec.name, " ".join(spec.description[:_DESCRIPTION_CHARS].split())]
    for name, schema in list(spec.parameters["properties"].items())[:_PARAMETERS]:
        note = schema.get("description") if isinstance(schema, dict) else None
        lines.append(f"{name}: {' '.join(note[:_PARAMETER_CHARS].split())}" if isinstance(note, str) and note else name)
    return "\n".join(lines)
