import pytest

from tests.support import sounds
from tests.support.commands import run_cli, run_python


def test_classify_prints_labels_and_names_failures(project, tmp_path, rng):
    clap = sounds.write_wav(tmp_path / "clap.wav", sounds.make_clap(rng))
    rain = sounds.write_wav(tmp_path / "rain.wav", sounds.make_rain(rng))
    result = run_cli("classify", project.path, clap, tmp_path / "absent.wav", rain, "--json")
    assert result.exit_status == 1 and "absent.wav: no such file" in result.stderr
    assert [(row["path"], row["label"]) for row in result.rows] == [
        (str(clap), "clap"),
        (str(rain), None),
    ]
    assert sum(result.rows[0]["probabilities"].values()) == pytest.approx(1)


def test_rejected_clip_is_none_of_these_in_the_table(project, tmp_path, rng):
    rain = sounds.write_wav(tmp_path / "rain.wav", sounds.make_rain(rng))
    assert "\t(none of these)\t" in run_cli("classify", project.path, rain).stdout


def test_unicode_names_work_in_an_ascii_locale(tmp_path, rng):
    makers = {"鳥 ø": sounds.make_whistle}
    directory = sounds.write_class_directories(tmp_path / "lyd ø", rng, 3, **makers)
    assert run_cli("add", tmp_path / "鳥", directory).exit_status == 0
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    options = ("--class", "grå", sounds.write_wav(tmp_path / "ø.wav", sounds.make_clap(rng)))
    assert run_python("-m", "protolab", "add", tmp_path / "鳥", *options, env=env).exit_status == 0
    result = run_python("-m", "protolab", "classify", tmp_path / "鳥", directory, "--json", env=env)
    assert result.rows[0]["label"] == "鳥 ø" and "grå" in result.rows[0]["probabilities"]
