"""A sign-off as one HTML file, which fetches nothing."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from .._messages import printable
from ._document import SIGNED_WITH, SIGNERS, Section, SignOff, text_of

ROWS_AT_ONCE = 250
"""In one table. A browser lays out only the tables that are in sight."""
ROWS_TOGETHER = 20
"""A table of no more is printed on one page."""
PADDING = 3
"""Of a column, in characters."""

# Each after those that it imports.
_MAP_MODULES = ("map-sectors.js", "map-layers.js", "map-panel.js", "map.js")
_DRAW_MAP = """
const network = JSON.parse(document.getElementById("network").textContent);
drawMap(document.getElementById("drawing"), network);
"""


def page(sign_off: SignOff) -> bytes:
    environment = Environment(
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    modules = "".join(_asset("map", name) for name in _MAP_MODULES)
    script = re.sub(r"(?m)^import [^;]*;\n", "", modules) + _DRAW_MAP
    html = environment.from_string(_asset("page.html")).render(
        sign_off=sign_off,
        style=Markup(_asset("page.css") + _asset("map", "map.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        shares_of=_shares_of,
        text_of=text_of,
        rows_at_once=ROWS_AT_ONCE,
        rows_together=ROWS_TOGETHER,
        signers=SIGNERS,
        signed_with=SIGNED_WITH,
    )
    return html.encode()


def _asset(*path: str) -> str:
    return files(__package__).joinpath("/".join(path)).read_text("utf-8")


def _visible(value: Any) -> Any:
    """A browser would drop a control character, or obey it."""
    return printable(value, "utf-8") if type(value) is str else value


def _shares_of(section: Section) -> dict[int, float]:
    """By place, the percentage of the page's width for each column on it."""
    widths = {n: own + PADDING for n, own in section.widths.items() if section.columns[n].on_page}
    return {place: round(100 * own / sum(widths.values()), 1) for place, own in widths.items()}
