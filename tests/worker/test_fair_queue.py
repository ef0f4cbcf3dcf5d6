from nextbest.worker.local import FairQueue


def test_a_study_is_never_served_by_two_workers_at_once():
    queue = FairQueue()
    queue.add("heavy")
    assert queue.take(0, timeout=0) == "heavy"
    queue.add("heavy")
    queue.add("light")
    assert queue.take(1, timeout=0) == "light"
    assert queue.take(2, timeout=0) is None
    queue.finish(0)
    assert queue.take(2, timeout=0) == "heavy"


def test_a_study_with_more_work_goes_to_the_back():
    queue = FairQueue()
    queue.add("heavy")
    queue.add("light")
    queue.take(0, timeout=0)
    queue.add("heavy")
    queue.finish(0)
    assert queue.take(0, timeout=0) == "light"
