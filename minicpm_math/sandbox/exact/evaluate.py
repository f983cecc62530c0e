"""The value of a formula at one point. This defines what a request means.

Every counterexample is confirmed here, whichever method found it.
"""

import math
import operator
from collections.abc import Iterable, Mapping
from fractions import Fraction

from minicpm_math.sandbox.exact.formula import Node
from minicpm_math.sandbox.exact.numbers import (
    OPERATIONS,
    Number,
    Undefined,
    Unknown,
    is_prime,
    is_square,
    plain,
    sign,
    whole,
)

Point = Mapping[str, Number]

COMPARE = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MAX_TERMS = 1_000_000


def value_at(node: Node, point: Point) -> Number:
    """Raises `Undefined` or `Unknown`."""
    if node.name:
        return point[node.name]
    if node.op == "number":
        return node.value.numerator if node.value.denominator == 1 else node.value
    if node.op in ("sum", "product"):
        return _series(node, point)
    if node.op == "count":
        # Counting evaluates its condition in turn, so the two modules need each other.
        from minicpm_math.sandbox.exact.points import count_solutions

        return count_solutions(node, point)
    if node.op == "%" and isinstance(modulus := value_at(node.args[1], point), int) and modulus:
        return _residue(node.args[0], abs(modulus), point)
    result = OPERATIONS[node.op](*[value_at(argument, point) for argument in node.args])
    return result if type(result) is int else plain(result)


def truth_at(node: Node, point: Point) -> bool | None:
    """None where the condition is undefined. Raises `Unknown`."""
    if node.op == "not":
        truth = truth_at(node.args[0], point)
        return None if truth is None else not truth
    if node.op in ("and", "or"):
        return _connected(node.args, node.op == "or", point)
    try:
        if node.op == "congruent":
            left, right, modulus = node.args
            if size := abs(whole(value_at(modulus, point))):
                return _residue(left, size, point) == _residue(right, size, point)
            return sign(value_at(left, point) - value_at(right, point)) == 0
        values = [value_at(argument, point) for argument in node.args]
    except Undefined:
        return None
    if node.op in COMPARE:
        return bool(COMPARE[node.op](sign(values[0] - values[1]), 0))
    return is_prime(values[0]) if node.op == "prime" else is_square(values[0])


def all_true(conditions: Iterable[Node], point: Point) -> bool:
    return bool(_connected(conditions, False, point))


def rational(node: Node) -> Fraction | None:
    """The value of a formula that has no variables, if it is a rational number."""
    if node.variables():
        return None
    try:
        value = value_at(node, {})
    except (Undefined, Unknown):
        return None
    return Fraction(value) if isinstance(value, int | Fraction) else None


def _connected(parts: Iterable[Node], decisive: bool, point: Point) -> bool | None:
    """One decisive part settles `and` or `or`, whatever is wrong with the others."""
    undefined = unknown = False
    for part in parts:
        try:
            truth = truth_at(part, point)
        except Unknown:
            unknown = True
            continue
        if truth is decisive:
            return decisive
        undefined |= truth is None
    if unknown:
        raise Unknown
    return None if undefined else not decisive


def _series(node: Node, point: Point) -> Number:
    term, index, *limits = node.args
    first, last = (whole(value_at(limit, point)) for limit in limits)
    if last - first > _MAX_TERMS:
        raise Unknown
    terms = (value_at(term, {**point, index.name: k}) for k in range(first, last + 1))
    return plain(sum(terms) if node.op == "sum" else math.prod(terms))


def _residue(node: Node, modulus: int, point: Point) -> int:
    """The remainder of an integer, without writing out a power such as 7^(7^7)."""
    try:
        if node.op in ("+", "-", "*", "neg"):
            parts = [_residue(argument, modulus, point) for argument in node.args]
            return whole(OPERATIONS[node.op](*parts)) % modulus
        if node.op == "^" and (exponent := whole(value_at(node.args[1], point))) >= 0:
            return pow(_residue(node.args[0], modulus, point), exponent, modulus)
    except Unknown:
        pass  # The whole may be an integer although a part is not.
    return whole(value_at(node, point)) % modulus
