"""95% intervals, in memory that does not grow with the log."""

import math
from typing import Any

import numpy as np

_Z = 1.96
_RESAMPLES = 2000
FEWEST_CONVERSATIONS = 5


def share(count: int, total: int) -> dict[str, Any] | None:
    """With Wilson's interval."""
    if not total:
        return None
    middle = (count + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return {"value": count / total, "interval": [max(0, middle - reach), min(1, middle + reach)]}


class Ratio:
    """Of two sums, with a bootstrap over conversations. Poisson weights let it see each one only once."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._sums = np.zeros(2)
        self._resampled = np.zeros((_RESAMPLES, 2))
        self._conversations = 0

    def add(self, ours: float, theirs: float) -> None:
        if theirs:
            self._conversations += 1
            self._sums += (ours, theirs)
            self._resampled += np.outer(self._random.poisson(size=_RESAMPLES), (ours, theirs))

    def result(self) -> dict[str, Any] | None:
        if not self._conversations:
            return None
        interval = None
        if self._conversations >= FEWEST_CONVERSATIONS:
            ours, theirs = self._resampled[self._resampled[:, 1] > 0].T
            interval = np.quantile(ours / theirs, [0.025, 0.975]).tolist()
        return {"value": float(self._sums[0] / self._sums[1]), "interval": interval}
