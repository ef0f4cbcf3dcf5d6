"""How hard the generated tests try. `FUZZ_SCALE=20 pytest` is longer, and differs on each run."""

import os

from hypothesis import HealthCheck, Phase, settings

SCALE = int(os.environ.get("FUZZ_SCALE", 1))


def effort(examples, **others):
    return settings(
        max_examples=examples * SCALE,
        derandomize=SCALE == 1,
        # Shrinking through a real server would outlast the time limit of a test.
        phases=[Phase.explicit, Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        **others,
    )
