from types import SimpleNamespace

from benchmarks.methods.base import Method


def scripted(*asks, key="scripted", version="1", log=None, recommends=None, **fields):
    """A method that asks for these configurations in turn, and notes its calls in `log`."""
    log = [] if log is None else log

    def start(problem, seed, results):
        log.append(("start", dict(results)))
        remaining = iter(asks)

        def ask():
            log.append(("ask", levels := next(remaining)))
            return levels

        return SimpleNamespace(
            ask=ask,
            tell=lambda levels, value: log.append(("tell", levels, value)),
            recommend=lambda: recommends,
        )

    return Method(key, key.title(), start, lambda: version, **fields)


def body_rows(markdown):
    rows = [line.strip("|").split("|") for line in markdown.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row] for row in rows[2:]]
