import pytest


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    """An empty cache, no llama-server on PATH, and no way to the real Hub."""
    monkeypatch.setenv("MINICPM_MATH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name in ("HF_TOKEN", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache"
