"""HotpotQA's exact match and F1, and 95% confidence intervals."""

import math
import random
import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, quantiles

_Z = 1.96
_RESAMPLES = 4000
_CLOSED_ANSWERS = (["yes"], ["no"], ["noanswer"])


def words(text: str) -> list[str]:
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def exact_match(answer: str, gold: str) -> bool:
    return words(answer) == words(gold)


def f1(answer: str, gold: str) -> float:
    given, wanted = words(answer), words(gold)
    if given != wanted and (given in _CLOSED_ANSWERS or wanted in _CLOSED_ANSWERS):
        return 0.0  # HotpotQA gives no part marks on yes and no.
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if shared else 0.0


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    centre = (passed + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return max(centre - reach, 0), min(centre + reach, 1)


def bootstrap_interval(values: Sequence[float]) -> tuple[float, float]:
    """The percentile interval of the mean. For a paired comparison, pass the differences case by case."""
    seeded = random.Random(0)
    cuts = quantiles((fmean(seeded.choices(values, k=len(values))) for _ in range(_RESAMPLES)), n=40)
    return cuts[0], cuts[-1]
