"""The entry point of a study with a target."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from cachetools import LRUCache

from nextbest.optimize.contract import (
    Account,
    Answer,
    Outlook,
    Plan,
    Point,
    Problem,
    Recommendation,
    Request,
)
from nextbest.optimize.devices import CPU
from nextbest.optimize.diagnostics.findings import Findings
from nextbest.optimize.optimizer import Optimizer
from nextbest.optimize.space.permutation import space_of
from nextbest.optimize.space.region import Region
from nextbest.optimize.target.pairing import Pairing
from nextbest.optimize.target.proxies import Proxies
from nextbest.optimize.target.subset import Subset

MAX_SUBSETS = 3
"""An ask or a report that names an unused proxy has models of its own."""


def optimizer_for(problem: Problem, device: torch.device, *, auto: bool = False) -> Optimizer:
    has_target = problem.tasks is not None and problem.tasks.target is not None
    return (TargetOptimizer if has_target else Optimizer)(problem, device, auto=auto)


class TargetOptimizer(Optimizer):
    """Passes each job on to the optimiser of the target and the proxies that are used."""

    def __init__(self, problem: Problem, device: torch.device, *, auto: bool = False) -> None:
        super().__init__(problem, device, auto=auto)
        self._inner: LRUCache[tuple[int, ...], tuple[Subset, Optimizer]] = LRUCache(MAX_SUBSETS)

    @property
    def nbytes(self) -> int:
        return sum(optimizer.nbytes for _, optimizer in self._inner.values())

    def suggest(self, request: Request) -> Answer:
        proxies = Proxies(self._problem, request.history)
        if (rules := request.narrowed) and not all(rules.levels.values()):
            return Answer([], request.state, shortfall="no_feasible_point")
        region = self._region
        if rules:
            region = Region(region.space, replace(self._problem, rules=rules))
        pairing = Pairing(self._problem, request, proxies, region)
        pairing.begin()
        if not pairing.room:
            return Answer(pairing.suggestions, request.state)
        others = [*proxies.in_use(request), request.task]
        job = self._job(replace(request, count=pairing.to_be_found), proxies, others)
        answer = job.optimizer.suggest(job.request)
        found = [replace(s, point=job.subset.whole_point(s.point)) for s in answer.suggestions]
        shortfall = answer.shortfall if pairing.add(found) else None
        kept = [item for item in (request.state or {}).items() if item[0] != job.name]
        state = dict(kept[1 - MAX_SUBSETS :]) | {job.name: answer.state}
        return replace(
            answer,
            suggestions=pairing.suggestions,
            state=request.state if answer.state is None else state,
            shortfall=shortfall or ("exhausted" if pairing.room else None),
            account=job.whole_account(answer.account),
        )

    def recommend(self, request: Request) -> list[Recommendation]:
        job = self._report(request)
        return list(map(job.subset.whole_recommendation, job.optimizer.recommend(job.request)))

    def plan(
        self,
        request: Request,
        max_changes: float | None,
        row: int | None = None,
        stages: int | None = None,
    ) -> Plan:
        job = self._report(request, None if row is None else int(request.history.points[row, -1]))
        plan = job.optimizer.plan(job.request, max_changes, row, stages)
        return replace(
            plan,
            target=job.subset.whole_recommendation(plan.target),
            parts=job.subset.whole_parts(plan.parts),
            account=job.whole_account(plan.account),
        )

    def explain(self, request: Request, column: int = 0) -> Findings:
        job = self._report(request)
        findings = job.optimizer.explain(job.request, column)
        return replace(findings, account=job.whole_account(findings.account))

    def predict(self, request: Request, point: Point, any_task: bool = False) -> Outlook:
        job = self._report(request, None if any_task else point[-1])
        point = (*point[:-1], 0) if any_task else job.subset.point(point)
        outlook = job.optimizer.predict(job.request, point)
        parts, account = job.subset.whole_parts(outlook.parts), job.whole_account(outlook.account)
        return replace(outlook, parts=parts, account=account)

    @cached_property
    def _region(self) -> Region:
        return Region(space_of(self._problem, CPU), self._problem)

    def _report(self, request: Request, named: int | None = None) -> "_Job":
        proxies = Proxies(self._problem, request.history)
        return self._job(replace(request, task=None), proxies, [*proxies.in_use(), named])

    def _job(self, request: Request, proxies: Proxies, others: list[int | None]) -> "_Job":
        members = tuple(dict.fromkeys(t for t in [proxies.target, *others] if t is not None))
        if members not in self._inner:
            subset = Subset(self._problem, members)
            optimizer = Optimizer(subset.problem, self._device, auto=self._auto)
            self._inner[members] = subset, optimizer
        subset, optimizer = self._inner[members]
        name = f"tasks {members}"
        request = replace(subset.request(request), state=(request.state or {}).get(name))
        return _Job(name, subset, optimizer, request, proxies)


@dataclass(frozen=True)
class _Job:
    name: str
    """Of its models' state."""
    subset: Subset
    optimizer: Optimizer
    request: Request
    proxies: Proxies

    def whole_account(self, account: Account | None) -> Account | None:
        return account and replace(account, proxies=tuple(self.proxies.verdicts))
