"""Reads the GBNF that Planfold writes, to match text against it and to draw text from it, with no model."""

import re
from functools import cache

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|[a-z0-9-]+|\{\d+,\d+\}|\S')
_REPEATS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_ALPHABET = "abcrXYZ0123456789 .,:;#$%'\"\\{}()[]=+-_ntü한"


class Grammar:
    def __init__(self, gbnf):
        lines = (line.split(" ::= ", 1) for line in gbnf.rstrip("\n").split("\n"))
        self.rules = {name: _choice(_TOKEN.findall(body)[::-1]) for name, body in lines}

    def allows(self, text):
        @cache
        def ends(node, start):
            match node:
                case ("text", exact):
                    return {start + len(exact)} if text.startswith(exact, start) else set()
                case ("class", pattern):
                    return {start + 1} if re.fullmatch(pattern, text[start : start + 1]) else set()
                case ("rule", name):
                    return ends(self.rules[name], start)
                case ("choice", options):
                    return {end for option in options for end in ends(option, start)}
                case ("sequence", parts):
                    reached = {start}
                    for part in parts:
                        reached = {end for position in reached for end in ends(part, position)}
                    return reached
                case ("repeat", part, least, most):
                    found, reached = set(), {start}
                    for times in range((most or len(text)) + 1):
                        found |= reached if times >= least else set()
                        reached = {end for position in reached for end in ends(part, position)}
                    return found

        return len(text) in ends(("rule", "root"), 0)

    def draw(self, random, node=("rule", "root")):
        match node:
            case ("text", exact):
                return exact
            case ("class", pattern):
                return random.choice(re.findall(pattern, _ALPHABET))
            case ("rule", name):
                return self.draw(random, self.rules[name])
            case ("choice", options):
                return self.draw(random, random.choice(options))
            case ("sequence", parts):
                return "".join(self.draw(random, part) for part in parts)
            case ("repeat", part, least, most):
                return "".join(self.draw(random, part) for _ in range(random.randint(least, min(most or 3, 3))))


def _choice(tokens):
    options, parts = [], []
    while tokens and (token := tokens.pop()) != ")":
        if token == "|":
            options, parts = [*options, ("sequence", tuple(parts))], []
        elif token == "(":
            parts.append(_choice(tokens))
        elif token in _REPEATS or token[0] == "{":
            parts.append(("repeat", parts.pop(), *(_REPEATS.get(token) or map(int, token[1:-1].split(",")))))
        elif token[0] == '"':
            parts.append(("text", token[1:-1].encode("latin-1", "backslashreplace").decode("unicode-escape")))
        else:
            parts.append(("class" if token[0] == "[" else "rule", token))
    return ("choice", (*options, ("sequence", tuple(parts))))
