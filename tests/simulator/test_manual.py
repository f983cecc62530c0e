import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "scheduler.md"


def test_the_example_prints_what_the_manual_says(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    exec(example, {})
    assert f"# {capsys.readouterr().out.strip()}," in example
