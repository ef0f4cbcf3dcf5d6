"""The loop that checks a plan's stages, and what must hold of them."""

from itertools import pairwise

from tests.support.histories import states


def checked(study, simulate, tasks=(), **query):
    """The plans, until all the stages of one are simulated. None may be offered twice in vain."""
    plans, run = [study.plan(**query)], []
    while new := [s["parameters"] for s in plans[-1]["stages"] if s["metrics"] is None]:
        assert len(plans) <= 4
        assert not [each for each in new if each in run]
        run += new
        for parameters in new:
            study.add(*[simulate(parameters, task) for task in tasks] or [simulate(parameters)])
        plans.append(study.plan(**query))
    for before, after in pairwise(plans):
        safe = [s["parameters"] for s in before["stages"] if s["metrics"]]
        assert all(each in [s["parameters"] for s in after["stages"]] for each in safe)
    return plans


def check_stages(plan, live, most):
    """That they add up to the plan, and that a missing one is accounted for."""
    assert [each["stage"] for each in plan["stages"]] == sorted(
        {c["stage"] for c in plan["changes"]}
    )
    assert len(plan["stages"]) in (0, most) or (len(plan["stages"]) < most and plan["message"])
    steps = states(plan, live)
    for stage in plan["stages"]:
        last = max(each["step"] for each in plan["changes"] if each["stage"] == stage["stage"])
        assert stage["parameters"] == steps[last - 1]
    assert all(each["parameters"] == plan["result"]["parameters"] for each in plan["stages"][-1:])
