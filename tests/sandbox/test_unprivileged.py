"""Root passes checks that stop other users, and the other way round. Both must be confined."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import minicpm_math

NOBODY = 65534
TESTS = Path(__file__).with_name("test_confinement.py")


def as_nobody(python, *arguments):
    paths = [Path(minicpm_math.__file__).parents[1], Path(pytest.__file__).parents[1]]
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, NOBODY, NOBODY)
        environment = {"HOME": home, "TMPDIR": home, "PATH": os.defpath}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, paths))
        identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        command = [python, *arguments]
        return subprocess.run(command, env=environment, cwd=home, capture_output=True, **identity)


def usable(python):
    try:
        return as_nobody(python, "-c", f"import numpy; open({str(TESTS)!r})").returncode == 0
    except OSError:
        return False


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already ran without root")
def test_confinement_holds_for_an_ordinary_user():
    # The tests' own Python may be in root's home folder.
    system = "/usr/bin/python{}.{}".format(*sys.version_info)
    if not (python := next(filter(usable, [sys.executable, system]), None)):
        pytest.skip("no Python that another user can run")
    chosen = "user_files or listeners or other_processes or environment"
    result = as_nobody(python, "-m", "pytest", "-p", "no:cacheprovider", "-k", chosen, str(TESTS))
    assert result.returncode == 0, result.stdout.decode()
    if b" passed" not in result.stdout:
        pytest.skip("no jail works for an ordinary user here")
