import sys

from protolab.common.extras import format_install_hint


def test_hint_names_the_extra_for_uv_and_pip():
    hint = format_install_hint("midi")
    assert "--extra midi" in hint and ".[midi]" in hint


def test_desktop_app_suggests_no_command_that_it_lacks(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert "pip" not in format_install_hint("cluster")
