"""A study's `expression` rules: bound to its parameters, and judged on values."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np

from nextbest import limits
from nextbest.errors import InvalidError, brief
from nextbest.optimize.arrays import Levels, Values
from nextbest.optimize.expressions.evaluation import judge
from nextbest.optimize.expressions.forms import Clause, Expressions, Form, Node, Variable
from nextbest.optimize.expressions.operands import Operand
from nextbest.spec.constraints.syntax import Rule, as_parsed, is_identifier
from nextbest.spec.constraints.types import ExpressionConstraint
from nextbest.spec.fields import Value
from nextbest.spec.parameters.ranges import Continuum
from nextbest.spec.parameters.scales import Scale
from nextbest.spec.space import Settings, Space

MAX_TABULATED = 256
"""A longer range has its numbers computed when they are needed."""


class ExpressionRules:
    def __init__(self, space: Space, constraints: Mapping[str, ExpressionConstraint]) -> None:
        """By their fields. Raises `InvalidError` at the first that does not fit."""
        self._space, self._constraints = space, list(constraints.items())
        identifiers = {as_parsed(name): name for name in space.scales}
        identifiers |= {name: name for name in space.scales if name in identifiers}
        self._rules, terms = list[Rule](), 0
        for field, each in self._constraints:
            self._rules.append(self._rule(field, each, identifiers))
            if (terms := terms + self._rules[-1].terms) > limits.ALL_EXPRESSION_TERMS:
                message = f"the limit is {limits.ALL_EXPRESSION_TERMS:,} terms in all expressions"
                raise InvalidError.at("constraints", message)
        self.parameters = [*dict.fromkeys(name for r in self._rules for name in r.parameters)]
        numbers = {name: number for number, name in enumerate(self.parameters)}
        alike: dict[Node, list[Clause]] = defaultdict(list)
        for number, rule in enumerate(self._rules):
            for clause in rule.clauses(number, numbers):
                alike[clause.tree].append(clause)
        if sum(map(_size, alike)) > limits.EXPRESSION_TERMS:
            raise InvalidError.at(
                "constraints",
                f"the limit is {limits.EXPRESSION_TERMS:,} terms in all expressions, where those "
                "that differ only in their parameters and constants count once",
            )
        variables = [_variable(space, name) for name in self.parameters]
        named = [[space.axis_of[name] for name in rule.parameters] for rule in self._rules]
        forms = [Form(clauses, variables) for clauses in alike.values()]
        self.in_levels = Expressions(variables, forms, named, terms)

    def fault_of(self, settings: Settings) -> str | None:
        """Of the first rule that they break. One that names an inactive parameter is waived."""
        values = [self._space.setting_of(settings, name) for name in self.parameters]
        broken: dict[int, bool] = {}
        for form in self.in_levels.forms:
            holds, fails, *_ = judge(form, partial(_read, form, values))
            for rule, is_kept, has_failed in np.broadcast(form.rules, holds, fails):
                if not is_kept:
                    broken[rule] = broken.get(rule, True) and has_failed
        inactive = set(self._space.inactive_in(settings) if broken else ())
        for number in sorted(broken):
            if inactive.isdisjoint(self._rules[number].parameters):
                field, rule = self._constraints[number]
                why = "has no value there, as with a division by zero or an overflow"
                return f"breaks {field}: {brief(rule.expression)} " + (
                    why if broken[number] else "is false"
                )
        return None

    def _rule(self, field: str, rule: ExpressionConstraint, identifiers: dict[str, str]) -> Rule:
        short = {}
        for identifier, name in (rule.names or {}).items():
            self._space.check_name(name, f"{field}.names")
            if not is_identifier(identifier):
                message = f"{brief(identifier)} is no identifier; it maps short names to parameters"
                raise InvalidError.at(f"{field}.names", message)
            short[as_parsed(identifier)] = name
        try:
            return Rule(rule.expression, ChainMap(short, identifiers), self._space.scales)
        except ValueError as error:
            raise InvalidError.at(f"{field}.expression", str(error)) from None


def _read(form: Form, values: list[Value], slot: int) -> Operand:
    return Operand.of([values[number] for number in form.variables[slot]])


def _size(node: Node) -> int:
    return 1 + sum(map(_size, node.operands))


def _variable(space: Space, name: str) -> Variable:
    scale, axis = space.scales[name], space.axis_of[name]
    assert isinstance(scale, Scale)
    if line := space.continua.get(name):
        grain = 0 if line.log else line.grain_at(0)
        told_at = partial(_told_at, line)
        return Variable(
            axis, line.size, line.value_at, line.numbers_at, told_at, line.continuous_span, grain
        )
    is_long = scale.numeric and scale.size > MAX_TABULATED and len(scale.knots) < scale.size
    return Variable(axis, scale.size, scale.value_at, partial(_numbers, scale) if is_long else None)


def _told_at(line: Continuum, level: int) -> float:
    shortest = line.shortest_at(level)
    return shortest if line.level_like(shortest) == level else line.value_at(level)


def _numbers(scale: Scale, levels: Levels) -> Values:
    distinct, places = np.unique(levels, return_inverse=True)
    return np.fromiter(map(scale.value_at, distinct.tolist()), np.float64)[places]
