"""Numbers as people write them."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|kr\.?|zł|Kč|Fr\."
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR)"
)
_WRITTEN = re.compile(
    rf"(?P<sign>[-+−–])?\s*(?P<before>{_CURRENCY})?\s*(?P<open>\()?(?P<inner>[-+−–])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ \u00a0\u202f]{0,40}[0-9])?)"
    r"(?P<power>[eE][-+][0-9]{1,3}|(?<=[.,][0-9])[eE][0-9]{1,2})?"
    rf"(?P<close>\))?(?P<trailing>-)?\s*(?P<after>%|{_CURRENCY})?"
)
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,40})(?:\.(?:[0-9]{1,2}|[0-9]{4,40}))?")
_CODE = re.compile(r"0[0-9][0-9 ]*|0[0-9]+\.[0-9]+|\+[0-9][0-9 ]{7,}")
_SPACES = re.compile("['’ \u00a0\u202f]")
_GROUPED = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}_][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}(?!,))"
        rf"(?:[{mark}][0-9]+)?"
    )
    for mark, group in (".,", ",.")
}


class Number(NamedTuple):
    """Its value if the decimal mark is a point, and if it is a comma. None where that mark cannot be meant."""

    by_point: int | Decimal | None
    by_comma: int | Decimal | None
    unit: str = ""


def is_code(text: str) -> bool:
    """An id or a telephone number, which would lose its leading zero or plus."""
    return bool(_CODE.fullmatch(text))


def read_plain_numbers(texts: list[str]) -> dict[str, Number] | None:
    """What `read_number` gives for each, if all are written as programs write them."""
    return dict(zip(texts, map(_plain, texts), strict=True)) if all(map(_PLAIN.fullmatch, texts)) else None


def _plain(text: str) -> Number:
    return Number(Decimal(text), None) if "." in text else Number(whole := int(text), whole)


def read_number(text: str) -> Number | None:
    if not text.isascii() and not re.search("[²³¹⁰-₉]", text):  # Full-width digits, but 5² is not 52.
        text = unicodedata.normalize("NFKC", text)
    if _PLAIN.fullmatch(text):
        return _plain(text)
    is_bracketed = text.startswith("(") and text.endswith(")")  # An accountant's minus.
    if not (found := _WRITTEN.fullmatch(text[1:-1] if is_bracketed else text)):
        return None
    if bool(found["open"]) != bool(found["close"]):
        return None
    signs = [found[name] for name in ("sign", "inner", "open", "trailing") if found[name]]
    sign = "-" if is_bracketed or set(signs) - {"+"} else ""
    unit = found["after"] or found["before"] or ""
    power = int((found["power"] or "e0")[1:]) - 2 * (unit == "%")
    digits = _SPACES.sub("_", found["digits"])
    by_point, by_comma = (_value(sign, digits, power, mark) for mark in ".,")
    if found["before"] in ("$", "£", "¥", "₹") and by_point != by_comma and by_point is not None and "," in digits:
        by_comma = None  # Nobody writes a price in these to three places after a comma.
    return None if by_point is None and by_comma is None else Number(by_point, by_comma, unit)


def _value(sign: str, digits: str, power: int, mark: str) -> int | Decimal | None:
    if not _GROUPED[mark].fullmatch(digits) or digits.count(mark) > 1:
        return None
    whole, _, fraction = digits.partition(mark)
    whole = sign + re.sub("[.,_]", "", whole)
    return Decimal(f"{whole}.{fraction}e{power}") if fraction or power else int(whole)
