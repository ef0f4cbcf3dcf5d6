"""Caps on time and memory that hold across models, acquisition functions and searches.

Work is counted in tensor elements, not in seconds, so that answers don't depend on the machine.
"""

WORK_PER_SEARCH = 2**26
WORK_PER_BATCH = 2**30
WORK_PER_REPORT = 2**28
"""For the searches of a recommendation or a plan together."""
ELEMENTS_PER_CHUNK = 2**21
"""Of the largest tensor in one step of a computation."""
ELEMENTS_IN_CACHE = 2**17
"""The same, where it pays to stay in the processor's cache."""
MIN_CANDIDATES, MAX_CANDIDATES = 8, 2**14


def within(count: int, least: int, most: int) -> int:
    return min(max(count, least), most)


def rows_per_chunk(elements_each: int, elements: int = ELEMENTS_PER_CHUNK) -> int:
    return max(1, elements // max(1, elements_each))
