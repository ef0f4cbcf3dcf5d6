"""Run by HEBO's own Python. Reads a space, and then answers each list of results with an ask."""

import json
import random
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import torch
from hebo.design_space.design_space import DesignSpace
from hebo.optimizers.hebo import HEBO


def main() -> None:
    wanted, seed, sizes, ordered = json.loads(sys.stdin.readline())
    if version("hebo") != wanted:
        sys.exit(f"The kept runs are of HEBO {wanted}, and this Python has {version('hebo')}.")
    answers, sys.stdout = sys.stdout, sys.stderr
    torch.set_num_threads(1)
    for seeded in (random.seed, np.random.seed, torch.manual_seed):
        seeded(seed)
    names = [f"x{axis}" for axis in range(len(sizes))]
    space = DesignSpace().parse(
        [
            {"name": name, "type": "int", "lb": 0, "ub": size - 1}
            if is_ordered
            else {"name": name, "type": "cat", "categories": list(range(size))}
            for name, size, is_ordered in zip(names, sizes, ordered, strict=True)
        ]
    )
    search, worst = HEBO(space, scramble_seed=seed), -np.inf
    for line in sys.stdin:
        for levels, value in json.loads(line):
            # It would drop an infeasible trial and ask for it again, so that counts as the worst.
            cost = -value if np.isfinite(value) else worst
            worst = max(worst, cost)
            search.observe(pd.DataFrame([levels], columns=names), np.array([[cost]]))
        print(json.dumps([*map(int, search.suggest()[names].iloc[0])]), file=answers, flush=True)


if __name__ == "__main__":
    main()
