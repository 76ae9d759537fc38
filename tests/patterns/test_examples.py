import re
from pathlib import Path


def test_the_documented_examples_run():
    page, names = Path(__file__).parents[2] / "docs" / "patterns.md", {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), names)
    assert len(names["found"]) == 3 and names["flags"].shape == (200, len(names["features"].patterns_))
