import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def snippets(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found, f"{page} has no {language} snippet"
    return found
