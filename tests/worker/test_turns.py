from nextbest.worker.turns import Turns


def test_a_study_is_never_served_by_two_workers_at_once():
    turns = Turns()
    turns.add("heavy")
    assert turns.take(0, timeout=0) == "heavy"
    turns.add("heavy")
    turns.add("light")
    assert turns.take(1, timeout=0) == "light"
    assert turns.take(2, timeout=0) is None
    turns.finish(0)
    assert turns.take(2, timeout=0) == "heavy"


def test_a_study_with_more_work_goes_to_the_back():
    turns = Turns()
    turns.add("heavy")
    turns.add("light")
    turns.take(0, timeout=0)
    turns.add("heavy")
    turns.finish(0)
    assert turns.take(0, timeout=0) == "light"
