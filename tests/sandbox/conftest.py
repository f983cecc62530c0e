import shutil
import subprocess

import pytest
import pytest_asyncio

from minicpm_math.sandbox.runner import Sandbox


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=["landlock", "bwrap"])
async def sandbox(request):
    """Each jail in turn. One that this computer lacks is skipped, and one that is broken fails."""
    async with Sandbox([request.param]) as sandbox:
        reason = await sandbox.unavailable()
        if reason and "did not block" not in reason and not provided(request.param):
            pytest.skip(reason)
        assert reason is None
        yield sandbox


def provided(jail):
    if jail == "bwrap":
        trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
        return shutil.which("bwrap") and subprocess.run(trial, check=False).returncode == 0
    py_landlock = pytest.importorskip("py_landlock")
    try:
        return py_landlock.get_abi_version()
    except py_landlock.LandlockError:
        return False
