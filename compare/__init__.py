"""Plays logged conversations through Planfold, and compares the writes and the bill. See docs/compare.md."""

from typing import TYPE_CHECKING

from ..configs.exports import on_first_use

if TYPE_CHECKING:
    from .comparison import Comparison
    from .running import acompare, compare
else:
    __getattr__, __dir__ = on_first_use(__name__, Comparison=".comparison", acompare=".running", compare=".running")

__all__ = ["Comparison", "acompare", "compare"]
