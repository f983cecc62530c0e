"""List the points that satisfy conditions: all of them where they are finite, else a sample."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from fractions import Fraction

from minicpm_math.sandbox.exact.evaluate import Point, all_true, rational
from minicpm_math.sandbox.exact.formula import RELATIONS, Node, number
from minicpm_math.sandbox.exact.numbers import Number, Unknown, plain
from minicpm_math.sandbox.exact.smt import QUICK_S, Constraints, symbol

_MAX_BOUND = 10**7
_MAX_POINTS = 10**8
_MAX_SOLUTIONS = 200
_GRID_POINTS = 1000
_RANDOM_POINTS = 300
_INTEGERS = [1, 2, 0, 3, -1, 4, 5, -2, 6, 7, -3, *range(8, 200), *range(-4, -20, -1)]
_REALS = [1, 2, 0, -1, Fraction(1, 2), 3, -2, Fraction(1, 3), Fraction(3, 2), Fraction(-1, 2), 5]
_REALS += [Fraction(1, 10), 10, Fraction(9, 10), Fraction(11, 10), -10, 100, Fraction(1, 100)]


def least(conditions: Sequence[Node], variable: Node, direction: int = 1) -> int:
    """A lower bound on an integer variable, or with direction -1 an upper. Raises `Unknown`."""
    constraints = Constraints(conditions)
    # No solution lies below `low`. One may lie below `high`.
    low, high = -_MAX_BOUND, _MAX_BOUND
    if constraints.solve([], QUICK_S, direction * symbol(variable) < low) is not None:
        raise Unknown
    while high - low > 1:
        middle = (low + high) // 2
        found = constraints.solve([variable], QUICK_S, direction * symbol(variable) < middle)
        if found is None:
            low = middle
        else:
            high = direction * found[variable.name] + 1
    return direction * low


def finite_ranges(conditions: Sequence[Node], variables: Sequence[Node]) -> list[range]:
    """A box of integers that holds every solution. Raises `Unknown`."""
    if any(variable.op != "integer" for variable in variables):
        raise Unknown
    return [range(least(conditions, x), least(conditions, x, -1) + 1) for x in variables]


def solutions(
    conditions: Sequence[Node], variables: Sequence[Node], ranges: Sequence[range]
) -> Iterator[Point]:
    """Every point of the box that satisfies the conditions. Raises `Unknown`."""
    if math.prod(map(len, ranges)) > _MAX_POINTS:
        raise Unknown
    # Each condition is tested as soon as its variables have values, which prunes the rest.
    stages: list[list[Node]] = [[] for _ in range(len(variables) + 1)]
    for condition in conditions:
        needed = max((variables.index(x) + 1 for x in condition.variables()), default=0)
        stages[needed].append(condition)

    def extend(point: Point) -> Iterator[Point]:
        depth = len(point)
        if not all_true(stages[depth], point):
            return
        if depth == len(variables):
            yield point
            return
        for value in ranges[depth]:
            yield from extend({**point, variables[depth].name: value})

    return extend({})


def count_solutions(node: Node, point: Point) -> int:
    """The value of `count(condition, *variables)`: how many distinct solutions there are."""
    condition, *variables = node.args
    outer = {variable.name: point[variable.name] for variable in node.variables()}
    if not all(isinstance(value, int | Fraction) for value in outer.values()):
        raise Unknown
    conditions = condition.substitute({x: number(value) for x, value in outer.items()}).conjuncts()
    try:
        ranges = finite_ranges(conditions, variables)
        return sum(1 for _ in solutions(conditions, variables, ranges))
    except Unknown:
        constraints, total = Constraints(conditions), 0
    for _ in range(_MAX_SOLUTIONS):
        if (found := constraints.solve(variables, 5 * QUICK_S)) is None:
            return total
        total += all_true(conditions, found)
        constraints.exclude_last()
    raise Unknown


def samples(givens: Sequence[Node], variables: Sequence[Node]) -> Iterator[Point]:
    """Points to try, simplest first, so that a counterexample is easy to check by hand."""
    pools = [_pool(givens, variable) for variable in variables]
    if not all(pools):
        return
    width = round(_GRID_POINTS ** (1 / max(1, len(pools))))
    grid = itertools.product(*(range(min(width, len(pool))) for pool in pools))
    chosen = sorted(itertools.islice(grid, 2 * _GRID_POINTS), key=sum)
    chance = random.Random(0)
    chosen += [tuple(chance.randrange(len(pool)) for pool in pools) for _ in range(_RANDOM_POINTS)]
    for indices in dict.fromkeys(chosen):
        yield {x.name: pool[i] for x, pool, i in zip(variables, pools, indices, strict=True)}


def _pool(givens: Sequence[Node], variable: Node) -> list[Number]:
    """Simple values, and those near the numbers that the givens name, as for `n >= 1000`."""
    own = [given for given in givens if given.variables() == {variable}]
    marks = [rational(side) for given in own if given.op in RELATIONS for side in given.args]
    nearby = [mark + step for mark in marks if mark is not None for step in range(-20, 21)]
    if variable.op == "integer":
        values = [*_INTEGERS, *map(math.floor, nearby)]
    else:
        values = [*_REALS, *map(plain, nearby)]
    return [value for value in dict.fromkeys(values) if _may_hold(own, {variable.name: value})]


def _may_hold(conditions: Sequence[Node], point: Point) -> bool:
    try:
        return all_true(conditions, point)
    except Unknown:
        return False
