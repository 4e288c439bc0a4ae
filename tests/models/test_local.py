import re
import shlex

import pytest

from planfold.configs import PlanfoldError, UsageError
from planfold.models import load_model
from planfold.models.local import convert, weights
from tests.helpers import ROOT, planfold


@pytest.mark.local_model
@pytest.mark.timeout(3600)  # The first run downloads 3.4 GB.
def test_the_readmes_command_is_answered_by_the_real_model():
    command = re.search(r"^planfold (run .*)", (ROOT / "README.md").read_text(), re.MULTILINE)[1]
    done = planfold(*shlex.split(command), cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert "62" in done.stdout
    assert "9:15" in done.stdout
    assert "2 model calls, 2 tool calls" in done.stderr


def test_an_interrupted_conversion_leaves_no_model(monkeypatch, tmp_path):
    def write_half(folder, target):
        target.write_bytes(b"GGUF")
        raise OSError("No space left")

    monkeypatch.setattr(weights, "_download", lambda repo, file: tmp_path / file)
    monkeypatch.setattr(convert, "convert_smollm", write_half)
    with pytest.raises(PlanfoldError, match="Free 1 GB"):
        weights.find_weights("")
    assert {file.suffix for file in (weights.cache_dir() / "models").iterdir()} <= {".lock"}


def test_a_file_that_is_not_a_model_is_refused(tmp_path):
    (path := tmp_path / "model.gguf").write_text("<html>")
    with pytest.raises(UsageError, match="not a GGUF file"):
        load_model(f"local:{path}")
