"""One thread for each run, ours and the peers' alike."""

from functools import cache


@cache
def use_one_thread() -> None:
    """GPSampler's documentation advises it for speed, as torch and OpenBLAS compete.

    It says to set OMP_NUM_THREADS, but the server would inherit that and not run at its defaults.
    """
    # Only pools that are loaded can be limited, and SciPy has one of its own.
    import scipy.optimize  # noqa: F401
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)
