"""The package installs outside the checkout, with only the dependencies that it declares."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=PACKAGE)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of its own has what is not yet committed, and needs no checkout with a history."""
    shutil.copytree(PACKAGE, folder / "sdk/python", ignore=shutil.ignore_patterns(".*"))
    shutil.copy(PACKAGE / "../../.gitignore", folder)
    for command in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]]:
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=folder)
    return f"git+{folder.as_uri()}#subdirectory=sdk/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs(tmp_path, source):
    site, pins = tmp_path / "site", PACKAGE / "requirements-dev.txt"
    install = ["pip", "install", "--no-compile", "--constraint", pins, "--target", site, source(tmp_path / "source")]
    run(sys.executable, "-m", *install, cwd=tmp_path)
    program = "import satcast; satcast.Client('https://gateway.example').close(); print(satcast.__file__)"
    assert Path(run(sys.executable, "-S", "-E", "-c", program, cwd=site).strip()) == site / "satcast/__init__.py"
    assert (site / "satcast/py.typed").exists()
