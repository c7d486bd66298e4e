import re
import shlex

import pytest

from protolab.cli.parser import COMMANDS
from tests.support import sounds
from tests.support.commands import ROOT, run_cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")


def test_the_reference_s_examples_run(tmp_path, monkeypatch, rng, capsys):
    monkeypatch.chdir(tmp_path)
    sounds.write_class_directories(
        tmp_path / "sounds", rng, clap=sounds.make_clap, whistle=sounds.make_whistle
    )
    sounds.encode_audio(
        "new.wav", sounds.make_sound(sounds.make_clap(rng)).resample(32_000), "pcm_s16le", 32_000
    )
    sounds.write_wav(
        tmp_path / "rehearsal.wav", sounds.make_sequence(rng, [sounds.make_whistle(rng)] * 2)[0]
    )
    (tmp_path / "rehearsal.txt").write_text("1\t1.6\twhistle\n")
    (commands,) = re.findall(r"```sh\n(.*?)```", REFERENCE, re.DOTALL)
    for line in commands.splitlines():
        assert run_cli(*shlex.split(line)[1:]).exit_status == 0, line
    printed = []
    for code in re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL):
        exec(code, {})
        printed.append(capsys.readouterr().out)
    fitted, scanned, exported = printed
    assert fitted.startswith("clap") and exported.startswith("clap")
    assert scanned.count("whistle") == 2


def test_every_command_is_in_the_reference():
    assert [name for name in COMMANDS if f"`{name} " not in REFERENCE] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
