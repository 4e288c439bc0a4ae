"""Reads a failed model call: whether to try again, when, and what to tell the user."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import urlsplit

from langchain_core.exceptions import ContextOverflowError

from ...configs.secrets import error_text

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(prompt|input) is too long|request[ _]too[ _]large"
    r"|exceeds the maximum number of tokens|payload size exceeds",
    re.IGNORECASE,
)
# "Exceeded your current quota" proves nothing: Gemini says so of a minute's limit too.
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits)|billing_hard_limit|credit balance is too low|credits are depleted"
    r"|spend(ing)? (cap|limit)|(Requests|Tokens)\w*PerDay|tokens per day|\blimit: 0\b",
    re.IGNORECASE,
)
# What providers call the errors that the same request would meet again.
_LASTING = re.compile(
    r"invalid|validation|bad_?request|authenticat|permission|denied|not_?found|too_large|quota|billing|policy|filter",
    re.IGNORECASE,
)
# Some clients raise an error from inside a stream as a bare ValueError, with its code in the text.
_PASSING = re.compile(r"\b(rate_limit_exceeded|server_is_overloaded|slow_down|throttlingException)\b")
# By name, since these are of any edition of httpx, and of packages that may not be installed.
_BROKEN_CONNECTIONS = {"TransportError", "ConnectionError", "HTTPClientError", "ProtocolError", "TimeoutError"}
_FIXES = {
    401: "Check the API key.",
    403: "Check that the API key may use this model.",
    404: "Check the model's name and the server's address.",
    429: "Wait and try again, or lower max_concurrency.",
}


def is_too_long(error: Exception) -> bool:
    """For the model's window, for one request, or for all the tokens that the account may send in a minute."""
    return isinstance(error, ContextOverflowError) or _status(error) == 413 or bool(_TOO_LONG.search(str(error)))


def is_out_of_credit(error: Exception) -> bool:
    return _status(error) == 402 or bool(_NO_CREDIT.search(f"{error} {_code_in_stream(error)}"))


def is_passing(error: Exception) -> bool:
    if is_out_of_credit(error) or is_too_long(error):
        return False
    if status := _status(error):
        return status in (408, 409, 429) or status >= 500
    is_broken = any(kind.__name__ in _BROKEN_CONNECTIONS for kind in type(error).__mro__)
    if is_broken or getattr(error, "is_retryable", False) or _PASSING.search(str(error)):
        return True
    return (code := _code_in_stream(error)) is not None and not _LASTING.search(code)


def retry_after(error: Exception) -> float | None:
    return read_retry_after(getattr(getattr(error, "response", None), "headers", {}))


def read_retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait, which a server gives as a number or as a date."""
    if re.fullmatch(r"\d{1,9}(\.\d+)?", text := headers.get("retry-after", "")):
        return float(text)
    try:
        return max(0.0, mktime_tz(date) - time.time()) if (date := parsedate_tz(text)) else None
    except (ValueError, OverflowError):
        return None


def describe(error: Exception) -> str:
    if type(error) is TimeoutError:
        return "it sent nothing for too long. Raise model_timeout if it is only slow."
    cause = " ".join(error_text(error).split())[:400].rstrip(".") or type(error).__name__
    if is_out_of_credit(error):
        return f"{cause}. The account has no credit or quota left. Check its billing, or use another key or model."
    if is_too_long(error):
        return f"{cause}."
    if status := _status(error):
        return f"{cause}. {_FIXES.get(status, '')}".strip()
    if _code_in_stream(error) is not None and getattr(error, "body", None):
        return f"{cause}."
    if url := str(getattr(getattr(error, "request", None), "url", "")):
        host = urlsplit(url).netloc.rpartition("@")[2]
        return f"{cause} at {host}. Check that the server is running and that its address is right."
    return f"{cause}."


def _status(error: Exception) -> int | None:
    """The HTTP status of the failure. Inside a stream that began with 200, the error itself may name one."""
    response = getattr(error, "response", None)
    sent = (
        response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
    )  # botocore
    found = (sent, getattr(error, "status_code", None), getattr(error, "code", None))
    status = next((int(str(status)) for status in found if re.fullmatch(r"[45]\d\d", str(status))), None)
    # Gemini's client wraps the error that has the status.
    return status or (_status(error.__cause__) if isinstance(error.__cause__, Exception) else None)


def _code_in_stream(error: Exception) -> str | None:
    """For an error that a server sent after it had accepted the request: its code, which may be empty."""
    if isinstance(response := getattr(error, "response", None), dict):  # botocore
        return str(response.get("Error", {}).get("Code", ""))
    if not (hasattr(error, "status_code") or hasattr(error, "body")):
        return None
    body = getattr(error, "body", None)
    details = body.get("error", body) if isinstance(body, dict) else None
    return f"{details.get('type') or ''} {details.get('code') or ''}" if isinstance(details, dict) else ""
