"""The ways in which a list's numbers and raised numbers are written."""

_ROMAN = {
    "M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40, "X": 10, "IX": 9, "V": 5,
    "IV": 4, "I": 1,
}  # fmt: skip
_LARGEST = 4000


def numeral(number: int, style: str) -> str:
    """`style` is Word's name for it. Any other, such as numbers in words, is given in digits."""
    if style == "decimalZero":
        return f"{number:02}"
    if not 0 < number < _LARGEST or not style.endswith(("Letter", "Roman")):
        return str(number)
    written = _letters(number) if style.endswith("Letter") else _roman(number)
    return written.lower() if style.startswith("lower") else written


def raised(text: str) -> str:
    """A power or a footnote's mark, which must not join the digits before it: 10 and a raised 6 are not 106."""
    return f"^{text}" if text.lstrip("-−+")[:1].isdigit() else text


def _letters(number: int) -> str:
    """After Z come AA and BB."""
    rounds, index = divmod(number - 1, 26)
    return chr(ord("A") + index) * (rounds + 1)


def _roman(number: int) -> str:
    written = ""
    for letters, value in _ROMAN.items():
        count, number = divmod(number, value)
        written += letters * count
    return written
