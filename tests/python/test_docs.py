import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = [
    code
    for page in ("README.md", "docs/python.md")
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
]


@pytest.mark.parametrize("code", SAMPLES, ids=range(len(SAMPLES)))
def test_a_sample_runs_and_prints_what_its_comments_say(code, capsys):
    exec(code, {})
    printed = capsys.readouterr().out.splitlines()
    for promised in re.findall(r"^print\(.*  # (.*)", code, re.MULTILINE):
        assert promised in printed
