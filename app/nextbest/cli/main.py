"""The `nextbest` command: the client's commands, and those that need the server's package."""

from nextbest_client.commands.main import COMMANDS, app_with

_NAMES_BY_MODULE = {
    "serve": ["serve", "worker"],
    "demo": ["demo"],
    "upkeep": ["migrate", "backup", "copy"],
    "tokens": ["token"],
    "simulator": ["simulator"],
}
_OWN = {name: f"nextbest.cli.{module}" for module, own in _NAMES_BY_MODULE.items() for name in own}

app = app_with(
    COMMANDS | _OWN, "Nextbest picks which configuration your simulator should try next."
)
