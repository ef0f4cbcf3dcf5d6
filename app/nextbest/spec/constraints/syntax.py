"""Reads the text of an `expression` rule into clauses. Python parses it, and nothing runs it."""

import ast
import keyword
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise

from nextbest import limits
from nextbest.errors import brief
from nextbest.optimize.expressions.evaluation import ORDERS, items_of
from nextbest.optimize.expressions.forms import Clause, Node
from nextbest.optimize.expressions.operands import exactly, is_finite_number
from nextbest.spec.fields import Value
from nextbest.spec.parameters.scales import Listed, Order, Scale

ARITHMETIC = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
SIGNS = {ast.UAdd: "+", ast.USub: "-"}
COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
GRAMMAR = (
    "an expression has parameters, numbers, text, True, False, None, + - * / // % **, "
    "comparisons, `in` with a [list], and, or, not, abs(a), min(a, b) and max(a, b)"
)
USE_NAMES = "a parameter whose name is no identifier needs a short one in `names`"
TOO_DEEP = f"the limit is {limits.EXPRESSION_DEPTH} levels of nesting"
TOO_LONG = f"the limit is {limits.EXPRESSION_TERMS:,} terms"


def as_parsed(name: str) -> str:
    """Python reads the micro sign in an identifier as the Greek letter, for example."""
    return unicodedata.normalize("NFKC", name)


def is_identifier(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


class Rule:
    """Raises `ValueError` with the cause if the text is no rule on these parameters."""

    def __init__(
        self, text: str, names: Mapping[str, str], scales: Mapping[str, Scale | Order]
    ) -> None:
        """`names` maps each identifier to its parameter."""
        # A spec file may spread it over lines.
        self._text = re.sub(r"\\?\r?\n", "\\\\\n", text.strip())
        self._names, self._scales = names, scales
        self._slots: dict[str, int] = {}
        self._constants: list[Value] = []
        self.parameters: list[str] = []
        self._has_numbers: list[bool] = []
        self.terms = 0
        self._tree = self._read(whole := self._parsed(), 0)
        # Other tools take such a number to be at most 0. By Python, any but 0 would pass.
        if isinstance(whole, ast.BinOp) and isinstance(whole.op, ast.Sub):
            raise self._error(whole, "is a number, and no rule; compare it, as with `<= 0`")

    def clauses(self, rule: int, numbers: Mapping[str, int]) -> Iterator[Clause]:
        """`numbers` gives each parameter's place among the variables of all rules."""
        for part in _conjuncts(self._tree):
            slots: dict[int, int] = {}
            constants: list[Value] = []
            tree = self._renumbered(part, slots, constants)
            variables = tuple(numbers[self.parameters[slot]] for slot in slots)
            yield Clause(tree, variables, tuple(constants), rule)

    def _renumbered(self, node: Node, slots: dict[int, int], constants: list[Value]) -> Node:
        if node.kind == "variable":
            return node._replace(slot=slots.setdefault(node.slot, len(slots)))
        if node.kind == "constant":
            constants.append(self._constants[node.slot])
            return node._replace(slot=len(constants) - 1)
        operands = (self._renumbered(each, slots, constants) for each in node.operands)
        return node._replace(operands=tuple(operands))

    def _parsed(self) -> ast.expr:
        if "\0" in self._text:
            raise ValueError("must not contain the NUL character")
        try:
            return ast.parse(self._text, mode="eval").body
        except (RecursionError, MemoryError):
            raise ValueError(f"{TOO_DEEP}, and {limits.EXPRESSION_TERMS:,} terms") from None
        except SyntaxError as error:
            if "nested" in error.msg:
                raise ValueError(TOO_DEEP) from None
            rest = (error.text or "")[max(0, (error.offset or 1) - 1) :].strip()
            odd = any(name in self._text for name in self._scales if not is_identifier(name))
            raise ValueError(
                f"is not Python's syntax: {error.msg[:100]}"
                + f" at {brief(rest)}" * bool(rest)
                + f"; {USE_NAMES if odd else GRAMMAR}"
            ) from None

    def _read(self, node: ast.expr, depth: int) -> Node:
        self.terms += 1
        if depth > limits.EXPRESSION_DEPTH or self.terms > limits.EXPRESSION_TERMS:
            raise ValueError(TOO_DEEP if depth > limits.EXPRESSION_DEPTH else TOO_LONG)
        depth += 1
        match node:
            case ast.Constant(value=None | str() | int() | float() as value):
                if isinstance(value, int | float) and not is_finite_number(value):
                    raise self._error(node, "is too large a number")
                return self._constant(value)
            case ast.Name(id=name):
                return self._variable(name)
            case ast.BoolOp(op=op, values=values):
                kind = "and" if isinstance(op, ast.And) else "or"
                return Node(kind, tuple(self._read(each, depth) for each in values))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Node("not", (self._read(operand, depth),))
            case ast.UnaryOp(op=op, operand=operand) if type(op) in SIGNS:
                operands = [self._constant(0), self._number(operand, depth)]
                return self._folded(node, operands, [SIGNS[type(op)]])
            case ast.BinOp(op=op) if type(op) in ARITHMETIC:
                return self._arithmetic(node, depth)
            case ast.Compare(ops=ops) if all(type(op) in COMPARISONS for op in ops):
                return self._comparison(node, depth)
            case (
                ast.Call(func=ast.Name(id="abs" as kind), args=[_] as args, keywords=[])
                | ast.Call(
                    func=ast.Name(id="min" | "max" as kind), args=[_, _, *_] as args, keywords=[]
                )
            ):
                return Node(kind, tuple(self._number(each, depth) for each in args))
        hint = USE_NAMES if isinstance(node, ast.Attribute) else GRAMMAR
        raise self._error(node, f"is not allowed; {hint}")

    def _constant(self, value: Value) -> Node:
        self._constants.append(value)
        return Node("constant", slot=len(self._constants) - 1)

    def _variable(self, identifier: str) -> Node:
        if (name := self._names.get(identifier)) is None:
            hint = "change or drop the rule" if all(map(is_identifier, self._scales)) else USE_NAMES
            if identifier.lower() in ("true", "false", "null", "none"):
                hint = "write True, False and None as in Python"
            elif any(identifier in _labels(scale) for scale in self._scales.values()):
                hint = "text needs quotes"
            elif len(identifier) < 100 and (close := get_close_matches(identifier, self._names, 1)):
                hint = f"is {brief(close[0])} meant?"
            raise ValueError(f"names {brief(identifier)}, which is no parameter; {hint}")
        if isinstance(scale := self._scales[name], Order):
            raise ValueError(f"names {brief(name)}, a permutation; that is not supported")
        if name not in self._slots:
            self._slots[name] = len(self.parameters)
            self.parameters.append(name)
            labels = _labels(scale)
            self._has_numbers.append(not labels or any(map(is_finite_number, labels)))
        return Node("variable", slot=self._slots[name])

    def _arithmetic(self, whole: ast.BinOp, depth: int) -> Node:
        """A long sum is one node, and so not deep."""
        first: ast.expr = whole
        later, symbols = [], []
        while isinstance(first, ast.BinOp) and type(first.op) in ARITHMETIC:
            later.append(first.right)
            symbols.append(ARITHMETIC[type(first.op)])
            first = first.left
        operands = [self._number(each, depth) for each in (first, *reversed(later))]
        return self._folded(whole, operands, symbols[::-1])

    def _folded(self, source: ast.expr, operands: list[Node], symbols: list[str]) -> Node:
        while symbols and operands[0].kind == operands[1].kind == "constant":
            a, b = (self._constants[each.slot] for each in operands[:2])
            assert isinstance(a, int | float)
            assert isinstance(b, int | float)
            if math.isnan(number := exactly(symbols.pop(0), a, b)):
                raise self._error(source, "overflows, divides by zero or is no real number")
            operands[:2] = [self._constant(number)]
        return Node("arithmetic", tuple(operands), tuple(symbols)) if symbols else operands[0]

    def _comparison(self, node: ast.Compare, depth: int) -> Node:
        symbols = tuple(COMPARISONS[type(op)] for op in node.ops)
        sides = []
        for place, side in enumerate((node.left, *node.comparators)):
            if not place or "in" not in symbols[place - 1]:
                is_ordered = ORDERS.keys() & symbols[max(0, place - 1) : place + 1]
                sides.append((self._number if is_ordered else self._read)(side, depth))
            elif isinstance(side, ast.List) and place == len(symbols):
                sides.append(Node("list", tuple(self._read(each, depth) for each in side.elts)))
            else:
                raise self._error(node, "is not allowed; `in` ends with a list, as in [1, 2]")
        for left, right in pairwise(sides):
            for item in items_of(right):
                self._check_label(left, item)
                self._check_label(item, left)
        return Node("compare", tuple(sides), symbols)

    def _number(self, source: ast.expr, depth: int) -> Node:
        if not self._may_be_number(node := self._read(source, depth)):
            raise self._error(
                source, "is no number, so it can only be compared, with ==, != or `in`"
            )
        return node

    def _may_be_number(self, node: Node) -> bool:
        if node.kind == "constant":
            return is_finite_number(self._constants[node.slot])
        if node.kind == "variable":
            return self._has_numbers[node.slot]
        return node.kind not in ("and", "or") or any(map(self._may_be_number, node.operands))

    def _check_label(self, variable: Node, constant: Node) -> None:
        """A slip in a label would switch a rule off, or on for good, without a word."""
        if (variable.kind, constant.kind) != ("variable", "constant"):
            return
        name, value = self.parameters[variable.slot], self._constants[constant.slot]
        labels = _labels(scale := self._scales[name])
        if isinstance(value, str):
            is_slip = not isinstance(scale, Listed) or scale.find(value) is None
        else:
            is_slip = value is not None and not self._may_be_number(variable)
        if is_slip:
            known = f"its values are {brief(list(labels))}" if labels else "it takes no text"
            raise ValueError(f"{brief(name)} is never {brief(value)}; {known}")

    def _error(self, node: ast.expr, complaint: str) -> ValueError:
        return ValueError(f"{brief(ast.get_source_segment(self._text, node))} {complaint}")


def _labels(scale: Scale | Order) -> Sequence[Value]:
    return scale.values if isinstance(scale, Listed) and not scale.numeric else ()


def _conjuncts(node: Node) -> Iterator[Node]:
    if node.kind == "and":
        for each in node.operands:
            yield from _conjuncts(each)
    elif node.kind == "compare":
        for symbol, sides in zip(node.symbols, pairwise(node.operands), strict=True):
            yield Node("compare", sides, (symbol,))
    else:
        yield node
