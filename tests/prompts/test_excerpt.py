import json
import re
from datetime import date
from urllib.parse import quote, quote_plus

import pytest

from planfold.configs.secrets import Redactor
from planfold.prompts.excerpt import excerpt, size

GAP = r"\[… ([\d,]+) \w+ left out\]"
STOPS = [f"halt{n:04} {'Quayside' if n == 2500 else 'Commons'}" for n in range(3000)]
LIMITS = [(100,), (500,), (5000,), (5000, 900), (5000, 2000, 300)]


def cut(value, limits):
    for limit in limits:
        value = excerpt(value, limit, "What comes before Quayside?")
    assert size(value) <= limits[-1] * 1.1 + 40
    return value


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("text", ["\n".join(STOPS) + "\n[Page 1 of 4]", "長い文章" * 9000, "x" * 50_000], ids=len)
def test_the_gaps_in_a_text_say_where_each_part_was(text, limits):
    position, parts = 0, re.split(GAP, shown := cut(text, limits))
    for part, gap in zip(parts[::2], [*parts[1::2], "0"], strict=True):
        assert text.startswith(part, position)
        position += len(part) + int(gap.replace(",", ""))
    assert position == len(text) and shown[:4] == text[:4] and shown[-4:] == text[-4:]


@pytest.mark.parametrize("limits", LIMITS[1:])
@pytest.mark.parametrize("value", [STOPS, tuple(STOPS), dict(enumerate(STOPS))], ids=type)
def test_the_gaps_in_a_collection_say_where_each_entry_was(value, limits):
    position, shown = 0, cut(value, limits)
    for item in (items := list(shown.values()) if isinstance(shown, dict) else shown):
        gap = re.fullmatch(GAP, item)
        assert gap or item == STOPS[position]
        position += int(gap[1].replace(",", "")) if gap else 1
    assert position == 3000 and {STOPS[0], STOPS[2500], STOPS[-1]} <= set(items)


def test_a_rare_word_is_found_deep_in_a_large_value():
    rows = [{"id": n, "note": "Quayside" if n == 70_000 else "Commons " * 5} for n in range(90_000)]
    assert rows[70_000] in cut({"rows": rows}, [2000])["rows"]
    assert "Quayside" in cut(json.dumps(rows), [2000])


def test_long_keys_are_marked_and_stay_apart():
    shown = excerpt({f"{'k' * 900}{n}{'k' * 900}": n for n in range(2)}, 1000)
    assert list(shown.values()) == [0, 1] and all(re.search(GAP, key) for key in shown)


def test_what_fits_is_whole_json_data():
    value = {1: ({2}, date(2031, 5, 17)), "1": None}
    assert excerpt(value, size(value)) == {"1": [[2], "2031-05-17"], "1 (2)": None}
    assert size(rows := [{"é": [1.5, "a\n", {}]}, True]) == len(json.dumps(rows, ensure_ascii=False).encode())


def test_only_what_is_shown_is_read_when_there_is_no_request():
    assert excerpt({"all": range(10**12)}, 200)["all"][-1] == 10**12 - 1


@pytest.mark.parametrize("limit", range(60, 900, 70))
def test_no_part_of_a_secret_survives_a_cut(monkeypatch, limit):
    monkeypatch.setenv("SHOP_TOKEN", secret := "ZZZZ ZZZZ ZZZZ")
    monkeypatch.setenv("SHOP_KEY", "987654321")
    shown = json.dumps(excerpt({secret * 40: [987654321, f"{secret} a " * 300]}, limit, redact=Redactor()))
    assert "Z" not in shown and "98765" not in shown


@pytest.mark.parametrize("mark", ['"', "\\", "\\\\\"'", "\n", "é", "/+= ", "😀", "\x1b"])
@pytest.mark.parametrize(
    "encode",
    [
        *(str, repr, ascii, json.dumps, quote, quote_plus),
        lambda text: json.dumps(text, ensure_ascii=False),
        lambda text: json.dumps(json.dumps(text)),
        lambda text: json.dumps(text).replace("/", "\\/"),
        lambda text: repr(text.encode()),
    ],
)
def test_a_secret_is_redacted_however_it_is_escaped(monkeypatch, mark, encode):
    monkeypatch.setenv("SHOP_PASSWORD", secret := f"plum{mark}orchard")
    assert Redactor()(encode(f"a{secret}z")).strip("b'\"\\") == "a[redacted]z"
