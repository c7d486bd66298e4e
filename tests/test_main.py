import os
import sys

import pytest

from protolab.__main__ import main


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux uses LD_LIBRARY_PATH")
@pytest.mark.parametrize("original", [{}, {"LD_LIBRARY_PATH_ORIG": "/opt/lib"}])
def test_frozen_app_hides_its_libraries_from_other_programs(monkeypatch, original):
    environment = {"LD_LIBRARY_PATH": "/app/_internal", "QT_PLUGIN_PATH": "/app/Qt", **original}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "argv", ["protolab", "--version"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert environment["LD_LIBRARY_PATH"] == original.get("LD_LIBRARY_PATH_ORIG", "")
    assert "QT_PLUGIN_PATH" not in environment
