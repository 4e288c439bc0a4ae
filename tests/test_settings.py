import pytest

from planfold.configs import Settings, UsageError


@pytest.fixture
def toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "planfold.toml"


def test_options_beat_the_environment_which_beats_the_file(toml, monkeypatch):
    toml.write_text("version = 1\nmax_replans = 5\nmax_repairs = 5\nmax_tools = 5\n")
    monkeypatch.setenv("PLANFOLD_MAX_REPLANS", "6")
    monkeypatch.setenv("PLANFOLD_MAX_REPAIRS", "6")
    settings = Settings.load(max_replans=7)
    assert (settings.max_replans, settings.max_repairs, settings.max_tools) == (7, 6, 5)
    assert Settings().max_tools == 60


def test_a_file_from_notepad_reads_the_same(toml):
    toml.write_bytes(b'\xef\xbb\xbfversion = "1"\r\nmodel = "openai:x"\r\n')
    assert Settings.load().model == "openai:x"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_replan = 1", "Did you mean 'max_replans'"),
        ("max_replans = -1", "'max_replans' cannot be -1"),
        ("model = local", "not valid UTF-8 TOML"),
        ("version = 2", "Upgrade Planfold"),
    ],
)
def test_a_faulty_file_names_the_cause(toml, text, words):
    toml.write_text(text)
    with pytest.raises(UsageError, match=words):
        Settings.load()


def test_an_unknown_variable_suggests_the_nearest(toml, monkeypatch):
    monkeypatch.setenv("PLANFOLD_MODLE", "local")
    with pytest.raises(UsageError, match="Did you mean 'model'"):
        Settings.load()
