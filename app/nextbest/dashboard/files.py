"""The files that a browser loads. None holds any data."""

from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

_STATIC = Path(__file__).with_name("static")
# Only its script is used, so the package is never imported.
_PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
# The sign-off shows the same map, and the client must build alone.
_MAP = Path(str(files("nextbest_client"))) / "signoff" / "map"

PAGE = _STATIC / "index.html"
"""Every page is this one. Its script looks at the address. `$root` is the way back to `/`."""

ASSETS = {
    file.name: file for file in (*_STATIC.iterdir(), *_MAP.iterdir(), _PLOTLY) if file != PAGE
}
