"""Keeps the environment's secrets out of prompts, records and messages."""

import os
import re

_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$", re.IGNORECASE)
_SHORTEST = 8  # Shorter values would match ordinary text.


class Redactor:
    def __init__(self) -> None:
        values = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
        self._secrets = sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text
