"""A shop that refunds tickets into refunds.log, in the current folder. docs/jobs.md shows how to run it."""

import time
from pathlib import Path

from langchain_core.tools import ToolException

_EXPIRED_CARDS = {1007, 1023}


def amount_paid(order: int) -> int:
    """What was paid for an order, in cents."""
    time.sleep(0.1)
    return 500 + order * 37 % 40 * 125


def refund(order: int, cents: int) -> str:
    """Refund an order, and give the receipt's number."""
    time.sleep(0.1)
    if order in _EXPIRED_CARDS and not Path("cards-renewed").exists():
        raise ToolException("The card has expired.")
    with open("refunds.log", "a", encoding="utf-8") as log:
        log.write(f"{order} {cents}\n")
    return f"R-{order}"


def send_receipt(to: str, receipt: str) -> str:
    """Send a customer a receipt. This one only pretends to."""
    time.sleep(0.05)
    return f"Sent {receipt} to {to}"


amount_paid.metadata = {"effect": "read"}
refund.metadata = {"effect": "write"}
send_receipt.metadata = {"effect": "write"}
