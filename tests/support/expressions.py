"""Studies with `expression` rules, and Python's own verdict on their configurations."""

import ast
import math
import sys
from functools import cache


def integers(names, low, high, **fields):
    return [{"name": name, "type": "integer", "low": low, "high": high, **fields} for name in names]


def reals(names, low, high, **fields):
    return [each | {"type": "float"} for each in integers(names, low, high, **fields)]


def choice(name, *values, **fields):
    return [{"name": name, "type": "categorical", "values": list(values), **fields}]


def rules(*texts):
    return [{"type": "expression", "expression": text} for text in texts]


def numbered(count):
    return [f"x{number}" for number in range(count)]


class Label(str):
    """Text that has no order and no arithmetic."""

    def refuse(self, other):
        raise TypeError

    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __mul__ = __rmul__ = __mod__ = refuse


def finite(number):
    if isinstance(number, complex) or not abs(number) <= sys.float_info.max:
        raise OverflowError
    return number


def power(base, exponent):
    math.pow(base, exponent)  # Or Python would compute for hours.
    return base**exponent


class Checked(ast.NodeTransformer):
    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.Pow):
            node = ast.Call(ast.Name("power", ast.Load()), [node.left, node.right], [])
        return ast.Call(ast.Name("finite", ast.Load()), [node], [])

    def visit_Constant(self, node):
        is_text = isinstance(node.value, str)
        return ast.Call(ast.Name("Label", ast.Load()), [node], []) if is_text else node


@cache
def compiled(text):
    tree = ast.fix_missing_locations(Checked().visit(ast.parse(text, mode="eval")))
    return compile(tree, "rule", "eval")


def holds(text, configuration):
    values = {name: Label(v) if isinstance(v, str) else v for name, v in configuration.items()}
    try:
        return bool(
            eval(compiled(text), {"Label": Label, "finite": finite, "power": power}, values)
        )
    except (ArithmeticError, TypeError, ValueError):
        return False
