"""A command line with `{name}` placeholders, checked before any trial is spent on it."""

import difflib
import json
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NAME_LIKE = re.compile(r"\w[\w ./-]*")
# Windows hands a batch file's arguments to cmd.exe, where no quoting disarms all of these.
SHELL_CHARACTERS = re.compile(r'["%!^&|<>\r\n]')
BATCH_SUFFIXES = (".bat", ".cmd")
# What stands before the value in `--gamma=1`, `-g1` and `model.gamma=1`.
OPTION = re.compile(r"-[A-Za-z]|[\w.+/-]+=")


@dataclass(frozen=True)
class Placeholder:
    name: str
    default: str | None = None


Pieces = list[str | Placeholder]


class CommandTemplate:
    """Braces that hold no name, as in JSON or code, stay. So does the inner pair of `{{ }}`.

    A placeholder without a value takes its option away with it. Anywhere else it is empty, as a
    shell's variable would be, unless it has a default: `{name:-default}`.
    """

    def __init__(self, command: Sequence[str], names: Collection[str]) -> None:
        self._names = names
        # The longest first, since a name may itself hold braces.
        known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        self._known = re.compile(rf"\{{({known})(?::-([^{{}}]*))?\}}")
        self._unfinished = re.compile(rf"\{{\s*({known})\s*(?:[}}:!]|$)")
        self._program = _find_program(command[0])
        self._arguments = [list(self._pieces(argument)) for argument in command[1:]]
        # By an argument's place, the name without whose value it is left out.
        self._options = dict(_options(self._arguments))
        found = [
            (place, piece)
            for place, pieces in enumerate(self._arguments)
            for piece in pieces
            if isinstance(piece, Placeholder)
        ]
        self.used = {piece.name for _, piece in found}
        #: Those that leave a gap if they have no value.
        self.needed = {p.name for at, p in found if at not in self._options and p.default is None}

    def fill(self, values: Mapping[str, Any]) -> list[str]:
        def text(piece: str | Placeholder) -> str:
            if isinstance(piece, str):
                return piece
            return self.argument(values.get(piece.name, piece.default or ""))

        left_out = {place for place, name in self._options.items() if name not in values}
        kept = (pieces for place, pieces in enumerate(self._arguments) if place not in left_out)
        return [self._program, *("".join(map(text, pieces)) for pieces in kept)]

    def argument(self, value: Any) -> str:
        """A value as the program gets it. Raises `ValueError` if a shell could act on it."""
        text = (
            value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        )
        is_batch = self._program.lower().rstrip(". ").endswith(BATCH_SUFFIXES)
        if is_batch and (found := SHELL_CHARACTERS.search(text)):
            raise ValueError(
                f"Windows runs a batch file through a shell, which would act on the {found[0]!r} "
                f"in {text!r}. Start the program itself, or read the value from {{input}}."
            )
        return text

    def _pieces(self, argument: str) -> Iterator[str | Placeholder]:
        opened: list[str] = []
        at = 0
        while at < len(argument):
            if known := self._known.match(argument, at):
                yield Placeholder(known[1], known[2])
                at = known.end()
                continue
            character, taken = argument[at], argument[at]
            if argument.startswith("{{", at):
                opened.append(taken := "{{")
            elif character == "{":
                self._refuse_a_typo(argument, at)
                opened.append(taken)
            elif character == "}" and opened:
                doubled = opened.pop() == "{{" and argument.startswith("}}", at)
                taken = "}}" if doubled else taken
            yield character
            at += len(taken)

    def _refuse_a_typo(self, argument: str, at: int) -> None:
        """Raise if the brace here looks meant to open a placeholder."""
        inside, closed, _ = argument[at + 1 :].partition("}")
        if inside.lstrip().startswith(("'", '"')):
            return
        if unfinished := self._unfinished.match(argument, at):
            near = [unfinished[1]]
        else:
            folded = {name.casefold(): name for name in self._names}
            is_name = bool(closed and NAME_LIKE.fullmatch(inside))
            close = difflib.get_close_matches(inside.casefold(), folded, 1, 0.6 if is_name else 0.8)
            near = [folded[name] for name in close]
            if not (is_name or near):
                return
        guess = f" Did you mean {{{near[0]}}}?" if near else ""
        raise ValueError(
            f"The command has {{{inside}{closed}, which is no placeholder of this study.{guess} "
            "Braces that are meant for the program are written twice: {{...}}."
        )


def _options(arguments: list[Pieces]) -> Iterator[tuple[int, str]]:
    """The places of the arguments that only give an option its value, each with that one's name.

    Of two arguments, the first must be named after the parameter: `--fast {x}` may be two things.
    """
    for place, pieces in enumerate(arguments):
        if not (pieces and isinstance(last := pieces[-1], Placeholder) and last.default is None):
            continue
        if OPTION.fullmatch(_literal(pieces[:-1])):
            yield place, last.name
        elif len(pieces) == 1 and place:
            before = _literal(arguments[place - 1])
            if before.startswith("-") and _letters(before) == _letters(last.name):
                yield from ((place - 1, last.name), (place, last.name))


def _literal(pieces: Pieces) -> str:
    """Empty if there is a placeholder among them."""
    characters = [piece for piece in pieces if isinstance(piece, str)]
    return "".join(characters) if len(characters) == len(pieces) else ""


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _find_program(name: str) -> str:
    if found := shutil.which(name) or shutil.which(f"{name}.exe"):
        return found
    if Path(name).is_file():
        raise ValueError(
            f"{name} is a file, but cannot be run as it is. Put its interpreter first, as in "
            f"`python {name}`, or make it executable and give its path."
        )
    hint = " Give each argument apart, not the whole command in quotes." if " " in name else ""
    raise ValueError(f"There is no program {name}.{hint}")
