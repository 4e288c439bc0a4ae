"""Every request needs `Authorization: Bearer $PLANFOLD_TOKEN`. For several users, give each an identity here."""

import os
import secrets
from collections.abc import Mapping
from typing import Any

from langgraph_sdk import Auth

SHORTEST_TOKEN = 16

auth = Auth()


@auth.authenticate
async def authenticate(headers: Mapping[Any, Any]) -> Auth.types.MinimalUserDict:
    # Checked here and not at import: Aegra serves everyone if this file fails to load.
    token = os.environ.get("PLANFOLD_TOKEN", "")
    if len(token) < SHORTEST_TOKEN:
        raise Auth.exceptions.HTTPException(401, f"Set PLANFOLD_TOKEN to {SHORTEST_TOKEN} or more random characters.")
    given = headers.get("authorization") or headers.get(b"authorization") or b""  # Servers differ.
    if not secrets.compare_digest(given.encode() if isinstance(given, str) else given, f"Bearer {token}".encode()):
        raise Auth.exceptions.HTTPException(401, "A bearer token is needed.")
    return {"identity": "operator"}
