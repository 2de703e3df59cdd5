"""Works out a formula that a model wrote. The model may use only the figures that it was shown."""

import ast
import operator
from collections.abc import Callable, Iterable
from decimal import Decimal, DecimalException

from earmark.citations.figures import figures

_CONSTANTS = (*range(13), 52, 100, 365, 1000)
_OPERATORS: dict[type, Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def operands_in(text: str) -> set[str]:
    """The figures of a text as a formula spells them: "$1,250.50" gives "1250.5" and "1250.50"."""
    found = set()
    for figure in figures(text):
        for value in (v for v in figure.values | figure.parts if isinstance(v, Decimal)):
            for each in (abs(value), *([abs(value) / 100] if figure.unit == "percent" else [])):
                found |= {f"{each:f}", f"{each.normalize():f}"}
    return found


def operand_rule(texts: Iterable[str]) -> str:
    """A terminal of a grammar, which matches the texts' figures and a few constants."""
    operands = set(map(str, _CONSTANTS)).union(*map(operands_in, texts))
    # A model that may not copy "5,828" as it stands would stop at the 5.
    operands |= {f"{Decimal(operand):,f}" for operand in operands}
    return " | ".join(f'"{operand}"' for operand in sorted(operands))


def evaluate(formula: str) -> Decimal | None:
    """None if it is no arithmetic, or divides by zero."""

    def value(node: ast.expr) -> Decimal:
        match node:
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.Constant():
                return Decimal(ast.get_source_segment(formula, node) or "")
        raise ValueError(node)

    try:
        return value(ast.parse(formula, mode="eval").body)
    except (SyntaxError, ValueError, DecimalException):
        return None


def rounded(number: Decimal | float) -> int | float:
    """To the cent, or to four digits where it is less than one."""
    exact = Decimal(str(number))
    places = 2 if abs(exact) >= 1 or not exact else 3 - exact.adjusted()
    result = exact.scaleb(places).to_integral_value("ROUND_HALF_UP").scaleb(-places)
    return int(result) if result == result.to_integral_value() else float(result)
