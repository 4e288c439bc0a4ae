"""Configs, catalogues and API documents as people save them: JSON, JSON with comments, JSON Lines or YAML."""

import json
import re
import warnings
from pathlib import Path, PurePosixPath
from typing import Any

from ...configs.errors import UsageError
from ..core.errors import ToolWarning

MAX_BYTES = 200_000_000
MAX_DEPTH = 200
MAX_YAML_VALUES = 5_000_000
# A string is matched first, so that what looks like a comment or a trailing comma inside one is left alone.
_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")
_SPACE = re.compile(r"\s*")


def read_document(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return parse_document(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def parse_document(data: bytes, name: str) -> Any:
    """The JSON data in a file. Several JSON values in a row, as in JSON Lines, give a list."""
    if len(data) > MAX_BYTES:
        raise UsageError(f"{name} is larger than {MAX_BYTES // 10**6} MB. Split it, or remove what is not needed.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise UsageError(f"{name} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    if not text.strip():
        raise UsageError(f"{name} is empty.")
    suffix = PurePosixPath(name).suffix.lower()
    is_json = suffix.startswith((".json", ".ndjson")) or text.lstrip().startswith(("{", "[", "//", "/*"))
    try:
        document = _parse_json(text, name) if is_json and suffix not in (".yaml", ".yml") else _parse_yaml(text, name)
    except RecursionError:
        raise _too_deep(name) from None
    _check_depth(document, name)
    return document


def _parse_json(text: str, name: str) -> Any:
    try:
        return _json_values(text, name)
    except ValueError:
        for pattern in (_COMMENT, _TRAILING_COMMA):  # Blanked in place, so that errors keep their line and column.
            text = pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    try:
        return _json_values(text, name)
    except ValueError as error:
        raise UsageError(f"{name} is not valid JSON: {error}. Correct it and save it.") from None


def _object(pairs: list[tuple[str, Any]], name: str) -> dict[str, Any]:
    """A key that is given twice can hide a whole operation or server."""
    if len(kept := dict(pairs)) < len(pairs):
        for key in dict.fromkeys(key for key, value in pairs if isinstance(value, dict) and value != kept[key]):
            message = f"{name} has the key {key[:100]!r} twice in one object, so the first is left out. Merge the two."
            warnings.warn(message, ToolWarning, stacklevel=2)
    return kept


def _json_values(text: str, name: str) -> Any:
    decoder, values, position = json.JSONDecoder(object_pairs_hook=lambda pairs: _object(pairs, name)), [], 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        values.append(value)
    return values[0] if len(values) == 1 else values


def _parse_yaml(text: str, name: str) -> Any:
    import yaml

    fastest: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

    class Loader(fastest):
        """YAML 1.2, as OpenAPI asks: `no`, `on`, `12:30` and dates are text, and so is every key."""

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[str, Any]:
            self.flatten_mapping(node)
            own = [
                (str(key.value), value) for key, value in node.value if key.start_mark.index >= node.start_mark.index
            ]
            if len(dict(own)) < len(own):  # Keys that `<<` brings are there to be replaced.
                _object([(key, self.construct_object(value, deep=True)) for key, value in own], name)
            return {str(key.value): self.construct_object(value, deep=deep) for key, value in node.value}

    def plain(convert: Any, pattern: str) -> Any:
        return lambda loader, node: convert(loader, node) if re.fullmatch(pattern, node.value) else node.value

    safe = yaml.SafeLoader
    Loader.add_constructor("tag:yaml.org,2002:bool", plain(safe.construct_yaml_bool, "(?i)true|false"))
    Loader.add_constructor("tag:yaml.org,2002:int", plain(safe.construct_yaml_int, r"[-+]?(0|[1-9]\d*)|0x\w+"))
    Loader.add_constructor("tag:yaml.org,2002:float", plain(safe.construct_yaml_float, r"[-+\d.eE]+"))
    for tag in ("timestamp", "value", "binary"):
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", safe.construct_yaml_str)
    try:
        _check_yaml_size(yaml.parse(text, Loader), name)
        return yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UsageError(f"{name} is not valid YAML: {cause}. Correct it and save it.") from None


def _check_yaml_size(events: Any, name: str) -> None:
    """Before anything is built: the C loader overflows its stack on deep nesting, and aliases multiply."""
    import yaml

    total, sizes, opened = 0, {}, []
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _too_deep(name)
            total += sizes.get(event.anchor, 0)
        total += 1
        if len(opened) > MAX_DEPTH:
            raise _too_deep(name)
        if total > MAX_YAML_VALUES:
            raise UsageError(f"{name} expands to more than {MAX_YAML_VALUES:,} values. Use fewer aliases, or JSON.")


def _check_depth(document: Any, name: str) -> None:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (child for parent in level for child in (parent.values() if type(parent) is dict else parent))
        if not (level := [child for child in children if type(child) in (dict, list)]):
            return
    raise _too_deep(name)


def _too_deep(name: str) -> UsageError:
    return UsageError(f"{name} is nested more than {MAX_DEPTH} levels deep. Flatten it, with $ref for schemas.")
