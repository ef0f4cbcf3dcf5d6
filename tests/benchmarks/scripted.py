from types import SimpleNamespace

from nextbest.problems.problem import Problem, numbered


def slope(**fields):
    """It is worth 4 on average, and 8 at best."""
    return Problem(numbered("x", 2, 5), sum, lambda: 8, **fields)


def scripted(*asks, log=None, recommends=None):
    """A search that asks for these configurations in turn, and notes its calls in `log`."""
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

    return start


def body_rows(markdown):
    rows = [line.strip("|").split("|") for line in markdown.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row] for row in rows[2:]]
