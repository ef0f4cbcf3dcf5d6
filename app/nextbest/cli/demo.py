"""`nextbest demo`."""

from pathlib import Path
from typing import Annotated

import typer

from nextbest.cli.common import (
    DeviceOption,
    ListeningCommand,
    PortOption,
)
from nextbest_client.commands.common import option

app = typer.Typer()


@app.command(cls=ListeningCommand)
def demo(
    seed: Annotated[int, option("seed", "Which network to simulate.", min=0)] = 0,
    cells: Annotated[int, option("cells", "The size of the network.", min=3, max=1000)] = 63,
    trials: Annotated[int, option("trials", "Simulator runs to spend.", min=1)] = 100,
    sign_off: Annotated[
        Path, option("sign-off", "Where to write the plan, as .html or .xlsx.", dir_okay=False)
    ] = Path("demo-sign-off.html"),
    port: PortOption = 0,
    device: DeviceOption = "auto",
) -> None:
    """Take a simulated network to a staged, safe plan, through a real server."""
    from nextbest.cli.demo_run import run_demo

    run_demo(seed, cells, trials, sign_off, port, device)
