"""What a config file forbids. A restriction is obeyed or refused, and never passed over."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

from ....configs import UsageError
from ....configs.errors import did_you_mean
from ...core.errors import ToolWarning
from .dialects import is_entry, is_no, is_switched_off, own_project, table, words

# Keys are compared without their case, hyphens and underscores.
_ONLY_TOOLS = {"includetools", "enabledtools", "allowedtools"}
_NEVER_TOOLS = {"excludetools", "disabledtools"}
_ONLY_SERVERS = {"allowed", "allowmcpservers", "allowedmcpservers"}
_NEVER_SERVERS = {"excluded", "excludemcpservers", "deniedmcpservers", "disabledmcpservers", "disabledmcpjsonservers"}
_APPROVAL = {"approvalmode", "defaulttoolsapprovalmode"}
_HARMLESS = {"enabled", "disabled", "alwaysallow", "alwaysallowed", "autoapprove", "autoapproved", "autoapprovetools"}
_RESTRICTING = re.compile(
    r"(dis)?allow(ed|list)?|den(y|ied|ylist)|block(ed|list)?|(in|ex)cluded?|(en|dis)abled?|(white|black)list(ed)?"
    r"|(read)?only|restrict\w*|permit(ted)?|permissions?|forbid(den)?|filters?|sandbox(ed)?|hidden|hide|banned"
    r"|ignored?|approvals?|confirm\w*|polic(y|ies)"
)
_SUBJECTS = {"mcp", "server", "servers", "tool", "tools", "read", "write", "writes"}
_LEVELS = {
    **dict.fromkeys(("true", "allow", "approve", "auto", "writes"), "allow"),
    **dict.fromkeys(("ask", "prompt", "confirm"), "ask"),
    **dict.fromkeys(("false", "deny"), "deny"),
}


@dataclass
class ToolRules:
    """One server's rules. Each pattern is shell-style, and may put the server's name first, as the clients do."""

    server: str = ""
    only: list[list[str]] = field(default_factory=list)
    """Allow-lists. A tool has to be on every one."""
    layers: list[list[tuple[str, str]]] = field(default_factory=list)
    """Patterns with "allow", "ask" or "deny". In a layer the last match counts, and among layers the strictest."""

    def allows(self, tool: str) -> bool:
        is_listed = all(any(self.matches(tool, pattern) for pattern in patterns) for patterns in self.only)
        return is_listed and "deny" not in self._levels(tool)

    def asks_about(self, tool: str) -> bool:
        return "ask" in self._levels(tool)

    def matches(self, tool: str, pattern: str) -> bool:
        servers = {self.server, re.sub(r"[^\w-]", "_", self.server)}
        forms = ("{}_{}", "{}__{}", "{}/{}", "mcp_{}_{}", "mcp__{}__{}", "mcp:{}:{}", "mcp__{}")
        names = [tool, *(form.format(server, tool) for form in forms for server in servers)]
        return any(name == pattern or fnmatchcase(name, pattern) for name in names)

    def misspelt(self, tools: Collection[str]) -> Iterator[tuple[str, str]]:
        """Each name that is nearly a tool's, with a hint."""
        denied = (pattern for layer in self.layers for pattern, level in layer if level != "allow")
        for pattern in (*chain(*self.only), *denied):
            if not any(self.matches(tool, pattern) for tool in tools) and (
                hint := did_you_mean(pattern, tools, cutoff=0.8)
            ):
                yield pattern, hint

    def add(self, patterns: Iterable[str], level: str) -> None:
        self.layers.append([(pattern, level) for pattern in patterns])

    def _levels(self, tool: str) -> set[str]:
        return {
            next((level for pattern, level in reversed(layer) if self.matches(tool, pattern)), "allow")
            for layer in self.layers
        }


def allowed_servers(names: Iterable[str], document: dict[str, Any]) -> list[str]:
    section, kept = table(document, "mcp"), (known := list(names))
    for part in (document, section, own_project(document)):
        for key, value in part.items():
            if value is None or (part is section and (key == "servers" or is_entry(value))):
                continue
            if (plain := _plain(key)) in _ONLY_SERVERS | _NEVER_SERVERS:
                listed = [name.casefold() for name in _names(key, value)]
                for one in listed:  # A misspelt name would leave the server allowed.
                    if not any(fnmatchcase(name.casefold(), one) for name in known) and (
                        hint := did_you_mean(one, known)
                    ):
                        warnings.warn(
                            f"`{key}` names '{one}', which is no server here.{hint}", ToolWarning, stacklevel=2
                        )
                is_listed = {name: any(fnmatchcase(name.casefold(), one) for one in listed) for name in kept}
                kept = [name for name in kept if is_listed[name] == (plain in _ONLY_SERVERS)]
            # The rest of an editor's settings is about the editor.
            elif plain not in _ONLY_TOOLS | _NEVER_TOOLS and (part is section or _is_about_servers(key)):
                _refuse_if_restricting(key, value)
    return [] if is_switched_off(section) else kept


def tool_rules(name: str, entry: dict[str, Any], document: dict[str, Any]) -> ToolRules:
    rules = ToolRules(name)
    for key, value in entry.items():
        if key == "tools":
            _read_tools(rules, value)
        elif _plain(key) in _APPROVAL:
            rules.add(["*"], _level(key, value))
        elif not _read_list(rules, key, value):
            _refuse_if_restricting(key, value)
    for key, value in (*document.items(), *table(document, "mcp").items()):
        if key != "allowedTools":  # At the top, it lists the tools that need no confirmation.
            _read_list(rules, key, value)
    rules.add(_names("tools.exclude", table(document, "tools").get("exclude") or []), "deny")  # Gemini CLI.
    _read_permissions(rules, document)
    _read_permissions(rules, table(document, "agent", str(document.get("default_agent", "build"))))  # OpenCode.
    _read_zed(rules, table(document, "agent") or table(document, "assistant"))
    return rules


def _read_list(rules: ToolRules, key: str, value: Any) -> bool:
    if value is not None and _plain(key) in _ONLY_TOOLS:
        rules.only.append(_names(key, value))
    elif value is not None and _plain(key) in _NEVER_TOOLS:
        rules.add(_names(key, value), "deny")
    return _plain(key) in _ONLY_TOOLS | _NEVER_TOOLS


def _read_tools(rules: ToolRules, tools: Any) -> None:
    """Copilot CLI's allow-list, or a table by tool name, as Codex has."""
    if not isinstance(tools, dict):
        return rules.only.append(_names("tools", tools))
    for name, options in tools.items():
        if name in ("include", "exclude") and isinstance(options, list):
            _read_list(rules, f"{name}Tools", options)
        elif not isinstance(options, dict):
            rules.add([name], _level(f"tools.{name}", options))
        else:
            rules.add([name], "deny" if is_switched_off(options) else "allow")
            for key, value in options.items():
                if _plain(key) in _APPROVAL:
                    rules.add([name], _level(key, value))
                else:
                    _refuse_if_restricting(key, value)


def _read_permissions(rules: ToolRules, document: dict[str, Any]) -> None:
    """OpenCode's `tools`, `permission` and `permissions`, and Claude Code's `permissions`."""

    def own(pattern: str) -> bool:  # A bare name, such as "write", is one of the client's built-in tools.
        return "_" in pattern or "*" in pattern

    permission, permissions = document.get("permission"), document.get("permissions")
    given: list[tuple[str, Any]] = [(name, on) for name, on in table(document, "tools").items() if isinstance(on, bool)]
    given += [("*", permission)] if isinstance(permission, str) else table(document, "permission").items()
    for rule in permissions if isinstance(permissions, list) else ():
        if not isinstance(rule, dict) or not isinstance(rule.get("action"), str):
            raise UsageError("Each rule in `permissions` must be an object with an `action` and an `effect`.")
        if rule.get("resource", "*") == "*" or rule.get("effect") != "allow":
            given.append((rule["action"], rule.get("effect")))
    rules.layers.append([(pattern, _level(pattern, level)) for pattern, level in given if own(pattern)])
    for level in ("deny", "ask"):
        listed = table(document, "permissions").get(level)
        rules.add(filter(own, _names(f"permissions.{level}", listed if isinstance(listed, list) else [])), level)


def _read_zed(rules: ToolRules, agent: dict[str, Any]) -> None:
    if profile := table(agent, "profiles", str(agent.get("default_profile", "write"))):
        chosen = table(profile, "context_servers", rules.server, "tools")
        rest = "deny" if is_no(profile.get("enable_all_context_servers")) else "allow"
        rules.layers.append([("*", rest), *((name, _level(name, on)) for name, on in chosen.items())])
    permissions = table(agent, "tool_permissions")
    layer = [("*", "deny")] if permissions.get("default") == "deny" else []
    for name in filter(lambda name: name.startswith("mcp:"), table(permissions, "tools")):
        options = table(permissions, "tools", name)
        if level := "deny" if options.get("always_deny") else options.get("default"):
            layer.append((name, _level(name, level)))
    rules.layers.append(layer)


def _level(key: str, value: Any) -> str:
    if isinstance(value, dict):  # It depends on the arguments, so the strictest stands for all.
        return max((_level(key, part) for part in value.values()), default="allow")
    if level := _LEVELS.get(str(value).strip().lower()):
        return level
    raise UsageError(f"`{key}` has a rule that Planfold does not know. Use 'allow', 'ask' or 'deny'.")


def _names(key: str, value: Any) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    if isinstance(items, list):
        names = [item.get("name", item.get("serverName")) if isinstance(item, dict) else item for item in items]
        if all(isinstance(name, str | int) for name in names):
            return [str(name).partition("(")[0].strip() for name in names]  # Gemini CLI allows "name(arguments)".
    raise UsageError(f'`{key}` must be a list of names, as in ["one", "two"].')


def _is_about_servers(key: str) -> bool:
    parts = words(key)
    is_plain = "." not in key and all(word in _SUBJECTS or _RESTRICTING.fullmatch(word) for word in parts)
    return is_plain and (parts == ["readonly"] or not _SUBJECTS.isdisjoint(parts))


def _refuse_if_restricting(key: str, value: Any) -> None:
    found = [word for word in words(key) if _RESTRICTING.fullmatch(word)]
    if not found or _plain(key) in _HARMLESS or value is None or key.startswith(("_", "/", "$", "#")):
        return
    # An empty allow-list forbids everything, while an empty deny-list forbids nothing.
    grants = found[0].startswith(("allow", "include", "enable", "white", "permit")) and "sandbox" not in found
    if value is not True if grants else value and not is_no(value):
        raise UsageError(
            f"`{key}` seems to restrict something, and Planfold does not know it. "
            "Remove it, or say the same with `includeTools`, `excludeTools` or `disabled`."
        )


def _plain(key: str) -> str:
    return "".join(words(key))
