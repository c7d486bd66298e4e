import shutil
import subprocess

from tests.support.commands import ROOT, run_python, start_python, wait_until
from tests.support.needs import require_dependency


def test_install_from_git_url_runs_outside_the_checkout(
    tmp_path, class_directory, isolated_profile
):
    """pip builds a wheel from the clone and installs it, so this also covers the wheel."""
    require_dependency(shutil.which("git"), "git")
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("protolab", "resources", "docs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test", "--no-gpg-sign"]):
        subprocess.run([*git, *arguments], check=True)
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    install_result = run_python("-m", "pip", "install", *options, f"git+{source.as_uri()}")
    assert install_result.exit_status == 0, install_result.stderr
    shutil.rmtree(source)

    run_options = {"cwd": tmp_path, "env": {"PYTHONPATH": str(site)}}
    resource_result = run_python(
        "-c",
        "import protolab.common.resources as r; print(r.get_resource_path())",
        **run_options,
    )
    assert resource_result.stdout.strip() == str(site / "protolab/data")
    assert run_python("-m", "protolab", "add", "p", class_directory, **run_options).exit_status == 0
    assert (
        len(
            run_python(
                "-m", "protolab", "classify", "p", class_directory, "--json", **run_options
            ).rows
        )
        == 15
    )
    with start_python("-m", "protolab", "demo", "--demo", **run_options) as window:
        try:
            wait_until((tmp_path / "demo/cache").exists, 90)
        finally:
            window.terminate()
    assert len(list(tmp_path.glob("demo/audio/*"))) == 24
