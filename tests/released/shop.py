"""The tools that the stored files were made with. Each call is noted in calls.log, in the current folder."""

import json
import os
import signal
import time
from pathlib import Path

from langchain_core.tools import tool


def _note(text):
    with open("calls.log", "a") as log:
        print(text, file=log)


@tool
def price(item: str) -> dict:
    """The price of an item."""
    _note(f"price {item}")
    return {"item": item, "euros": len(item)}


@tool
def reserve(item: str) -> str:
    """Reserve an item."""
    _note(f"reserve {item}")
    return f"reserved {item}"


@tool
def pay(amount: int) -> str:
    """Pay."""
    _note(f"pay {amount}")
    return f"paid {amount}"


@tool
def courier(item: str) -> str:
    """The courier for an item. Kills the process if a file named `die` exists."""
    _note(f"courier {item}")
    if Path("die").exists():
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)
    return "bicycle"


@tool
def get_stock(item: str) -> str:
    """Look up the stock of an item, as JSON text. It declares no effect."""
    _note(f"get_stock {item}")
    return json.dumps({"left": len(item)})


price.metadata = courier.metadata = {"effect": "read"}
reserve.metadata = pay.metadata = {"effect": "write"}
