import re
from pathlib import Path


def test_the_library_example_in_the_manual_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/api.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["similarities"].shape == (3, 3)
