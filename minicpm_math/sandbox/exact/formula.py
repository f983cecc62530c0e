"""The tree that a request's mathematics is read into. It is data, and is never run as Python."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

RELATIONS = ("=", "!=", "<", "<=", ">", ">=")
CONNECTIVES = ("and", "or", "not")
CONDITIONS = (*RELATIONS, *CONNECTIVES, "congruent", "prime", "square")
_MAX_SIZE = 2000
_MAX_DEPTH = 100


class RequestError(ValueError):
    """A request cannot be read. The message tells its author what to change."""


@dataclass(frozen=True, slots=True)
class Node:
    """An operation on its arguments.

    Leaves are `number`, `pi`, `e`, and the variables `real`, `integer` and `undeclared`.
    `sum` and `product` take (term, variable, first, last); `count` takes (condition, *variables);
    `congruent` takes (left, right, modulus).
    """

    op: str
    args: tuple["Node", ...] = ()
    name: str = ""
    value: Fraction = Fraction(0)
    size: int = 1
    depth: int = 1

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack.extend(node.args)

    def variables(self) -> set["Node"]:
        """The free variables."""
        if self.name:
            return {self}
        inner = [argument.variables() for argument in self.args]
        if self.op in ("sum", "product"):
            return inner[0] - inner[1] | inner[2] | inner[3]
        if self.op == "count":
            return inner[0].difference(*inner[1:])
        return set().union(*inner)

    def substitute(self, values: Mapping[str, "Node"]) -> "Node":
        """Replace free variables, by name."""
        if not self.args:
            return values.get(self.name, self)
        bound = {"sum": self.args[1:2], "product": self.args[1:2], "count": self.args[1:]}
        names = {variable.name for variable in bound.get(self.op, ())}
        inside = {name: value for name, value in values.items() if name not in names}
        limits = 2 if self.op in ("sum", "product") else len(self.args)
        scoped = (argument.substitute(inside) for argument in self.args[:limits])
        return apply(self.op, *scoped, *(limit.substitute(values) for limit in self.args[limits:]))

    def conjuncts(self) -> list["Node"]:
        if self.op != "and":
            return [self]
        return [part for argument in self.args for part in argument.conjuncts()]

    def __str__(self) -> str:
        """Plain text with no implied product or grouping, which reads back as the same formula."""
        if not self.args:
            return self.name or (str(self.value) if self.op == "number" else self.op)
        if self.op == "^" and self.args[0].op == "e":
            return f"exp({self.args[1]})"
        if self.op == "^" and self.args[1] == apply("/", number(1), number(2)):
            return f"sqrt({self.args[0]})"
        if self.op not in _TIGHTNESS:
            return f"{self.op}({', '.join(map(str, self.args))})"
        own = _TIGHTNESS[self.op]
        chains = self.op in ("+", "-", "*")
        parts = [
            _grouped(argument, own if chains and index == 0 else own + 1)
            for index, argument in enumerate(self.args)
        ]
        if self.op == "congruent":
            return "{} ≡ {} (mod {})".format(*parts)
        if self.op in ("neg", "not"):
            return f"-{parts[0]}" if self.op == "neg" else f"not ({self.args[0]})"
        return ("^" if self.op == "^" else f" {self.op} ").join(parts)


_TIGHTNESS = {
    "or": 0,
    "and": 1,
    "not": 2,
    **dict.fromkeys((*RELATIONS, "congruent"), 3),
    "+": 4,
    "-": 4,
    "*": 5,
    "/": 5,
    "%": 5,
    "neg": 6,
    "^": 7,
}


def _grouped(node: Node, at_least: int) -> str:
    return f"({node})" if _TIGHTNESS.get(node.op, 8) < at_least else str(node)


def apply(op: str, *args: Node) -> Node:
    """A node whose arguments are conditions where it needs conditions, and numbers elsewhere."""
    for index, argument in enumerate(args):
        if op in CONNECTIVES or (op == "count" and index == 0):
            require_condition(argument)
        elif argument.op in CONDITIONS:
            raise RequestError(f"`{argument}` is a condition, where a number is needed")
    # Definitions and chains repeat their parts, so that a short line can stand for a vast tree.
    size = 1 + sum(argument.size for argument in args)
    depth = 1 + max(argument.depth for argument in args)
    if size > _MAX_SIZE or depth > _MAX_DEPTH:
        raise RequestError("the formula is too large")
    return Node(op, args, size=size, depth=depth)


def require_condition(node: Node) -> Node:
    if node.op not in CONDITIONS:
        raise RequestError(f"`{node}` is not a condition: it needs =, <, <= or the like")
    return node


def number(value: int | Fraction) -> Node:
    return Node("number", value=Fraction(value))


def joined(op: str, conditions: list[Node]) -> Node:
    """`and` or `or` of any number of conditions."""
    return conditions[0] if len(conditions) == 1 else apply(op, *conditions)


def by_name(variables: set[Node]) -> list[Node]:
    return sorted(variables, key=lambda variable: variable.name)
