"""Read one formula. Whatever could mean two things is refused, with a way to say it."""

import itertools
import re
from collections.abc import Mapping
from fractions import Fraction

from minicpm_math.sandbox.exact.formula import RELATIONS, Node, RequestError, apply, joined, number
from minicpm_math.sandbox.exact.tokens import FUNCTIONS, KEYWORDS, NAME, tokenize

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_COMPARISONS = (*RELATIONS, "≡")
_MAX_NESTING = 30
_MAX_TOKENS = 600


def parse_list(text: str, scope: Mapping[str, Node]) -> list[Node]:
    """The comma-separated formulas of `text`. `scope` gives the meaning of each declared name."""
    parser = _Parser(tokenize(text, scope), scope)
    formulas = parser.items()
    if parser.peek():
        raise RequestError(f"`{parser.peek()}` was not expected")
    return formulas


class _Parser:
    """Recursive descent, from the loosest operator to the tightest."""

    def __init__(self, tokens: list[str], scope: Mapping[str, Node]) -> None:
        if len(tokens) > _MAX_TOKENS:
            raise RequestError(f"a line may hold at most {_MAX_TOKENS} symbols")
        self._tokens, self._scope = tokens, scope
        self._at = self._nesting = 0
        self._in_bars = False

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead] if self._at + ahead < len(self._tokens) else ""

    def _take(self, *tokens: str) -> str:
        if (token := self.peek()) not in tokens:
            return ""
        self._at += 1
        return token

    def _expect(self, *tokens: str) -> str:
        if not (token := self._take(*tokens)):
            found = f"`{self.peek()}`" if self.peek() else "the end of the line"
            raise RequestError(f"expected `{tokens[0]}`, found {found}")
        return token

    def items(self) -> list[Node]:
        formulas = [self._implication()]
        while self._take(","):
            formulas.append(self._implication())
        return formulas

    def _implication(self) -> Node:
        conditional = self._take("if")
        left = self._connected("or")
        if conditional:
            self._take(",")
        link = self._expect("then") if conditional else self._take("implies", "iff")
        if not link:
            return left
        right = self._connected("or")
        forward = apply("or", apply("not", left), right)
        backward = apply("or", apply("not", right), left)
        return apply("and", forward, backward) if link == "iff" else forward

    def _connected(self, op: str) -> Node:
        parts: list[Node] = []
        while not parts or self._take(op):
            if op == "or":
                parts.append(self._connected("and"))
            else:
                negated = self._take("not")
                parts.append(apply("not", self._comparison()) if negated else self._comparison())
        return joined(op, parts)

    def _comparison(self) -> Node:
        sides, signs = [self._side()], []
        while sign := self._take(*_COMPARISONS):
            signs.append(sign)
            sides.append(self._side())
        *earlier, (last, modulus) = sides
        if signs and modulus and not any(own for _, own in earlier):
            return _congruence([*(value for value, _ in earlier), last], signs, modulus)
        if "≡" in signs:
            raise RequestError("write each congruence in full, as a = b (mod m)")
        values = [apply("%", value, own) if own else value for value, own in sides]
        if not signs:
            return self._predicate(values[0])
        pairs = zip(signs, itertools.pairwise(values), strict=True)
        return joined("and", [apply(sign, *pair) for sign, pair in pairs])

    def _predicate(self, value: Node) -> Node:
        if self._take("divides", "|"):
            return apply("congruent", self._sum(), number(0), value)
        if self._take("in"):
            if self.peek() != "{":
                raise RequestError("`in` takes a set such as {0, 1}; write a range as 0 <= x <= 1")
            return joined("or", [apply("=", value, item) for item in self._bracketed()])
        if self._take("is"):
            negated = self._take("not")
            condition = _call(self._expect("even", "odd", "prime", "square"), [value])
            return apply("not", condition) if negated else condition
        return value

    def _side(self) -> tuple[Node, Node | None]:
        """A sum, and the modulus written after it."""
        value = self._sum()
        if self._take("mod"):
            return value, self._product()
        if (self.peek(), self.peek(1)) != ("(", "mod"):
            return value, None
        self._at += 2
        modulus = self._sum()
        self._expect(")")
        return value, modulus

    def _sum(self) -> Node:
        node = self._product()
        while sign := self._take("+", "-"):
            node = apply(sign, node, self._product())
        return node

    def _product(self) -> Node:
        node, op = self._signed(), ""
        while (written := self._take("*", "/", "%")) or self._factor_follows():
            if not written and op in ("/", "%"):
                raise RequestError("a/bc is ambiguous: write a/(b*c) or (a/b)*c")
            op = written or "*"
            node = apply(op, node, self._signed())
        return node

    def _factor_follows(self) -> bool:
        """Whether the next token goes on with a product, as in `2ab(a + b)`."""
        token = self.peek()
        if token == "|":
            # A second bar within the same term makes an absolute value, and one alone "divides".
            ends = (*_COMPARISONS, *KEYWORDS, ",")
            rest = itertools.takewhile(
                lambda later: later not in ends, self._tokens[self._at + 1 :]
            )
            return not self._in_bars and "|" in rest
        if token in _CLOSERS:
            return self.peek(1) != "mod"
        return token not in KEYWORDS and bool(re.fullmatch(NAME, token))

    def _signed(self) -> Node:
        self._nesting += 1
        if self._nesting > _MAX_NESTING:
            raise RequestError(f"formulas may be nested at most {_MAX_NESTING} deep")
        if sign := self._take("-", "+"):
            node = apply("neg", self._signed()) if sign == "-" else self._signed()
        else:
            node = self._atom()
            if self._take("!"):
                node = apply("factorial", node)
            if self._take("°"):
                node = apply("*", node, apply("/", Node("pi"), number(180)))
            if self._take("^"):
                node = apply("^", node, self._signed())
        self._nesting -= 1
        return node

    def _atom(self) -> Node:
        token = self.peek()
        if token in _CLOSERS:
            return self._group()
        self._at += 1
        if token == "|":
            outer, self._in_bars = self._in_bars, True
            node = apply("abs", self._sum())
            self._expect("|")
            self._in_bars = outer
            return node
        if re.match("[0-9]", token):
            value = Fraction(token)
            top, bottom = number(value.numerator), number(value.denominator)
            return top if value.denominator == 1 else apply("/", top, bottom)
        if token in KEYWORDS or not re.fullmatch(NAME, token):
            raise RequestError(f"`{token}` was not expected" if token else "it ends too early")
        return self._named(token)

    def _named(self, name: str) -> Node:
        if name == "frac" or (name == "binomial" and self.peek() == "{"):
            return apply("/" if name == "frac" else name, self._group(), self._group())
        if name == "sqrt" and self.peek() == "[":
            degree = self._group()
            return apply("^", self._group(), apply("/", number(1), degree))
        if name in FUNCTIONS:
            return _call(name, self._bracketed())
        meaning = self._scope.get(name)
        if meaning is None and name in ("pi", "e"):
            return Node(name)
        called = self.peek() == "(" and self.peek(1) != "mod"
        if called and (
            name in "fgP" or self.peek(2) in (")", ",") or not (meaning or len(name) < 2)
        ):
            raise RequestError(
                f"there is no function {name}: write its formula out, or put * after a variable"
            )
        return meaning or Node("undeclared", name=name)

    def _group(self) -> Node:
        first, *others = self._bracketed()
        if others:
            raise RequestError("a list in brackets was not expected")
        return first

    def _bracketed(self) -> list[Node]:
        opener = self._expect(*_CLOSERS)
        self._nesting += 1
        outer, self._in_bars = self._in_bars, False
        formulas = self.items()
        self._in_bars = outer
        self._nesting -= 1
        self._expect(_CLOSERS[opener])
        return formulas


def _congruence(values: list[Node], signs: list[str], modulus: Node) -> Node:
    if not set(signs) <= {"=", "≡", "!="}:
        raise RequestError("write a remainder as (a % m)")
    links = [apply("congruent", *pair, modulus) for pair in itertools.pairwise(values)]
    signed = zip(signs, links, strict=True)
    return joined("and", [apply("not", x) if sign == "!=" else x for sign, x in signed])


def _call(name: str, arguments: list[Node]) -> Node:
    least, most = FUNCTIONS[name]
    if name in ("sum", "product"):
        if len(arguments) != least or not arguments[1].name or arguments[1].op == "real":
            raise RequestError(f"write {name}(term, k, first, last), with an integer k")
        index = Node("integer", name=arguments[1].name)
        return apply(name, arguments[0].substitute({index.name: index}), index, *arguments[2:])
    if name == "count":
        variables = [argument for argument in arguments if argument.name]
        conditions = [argument for argument in arguments if not argument.name]
        if not variables or not conditions or len(set(variables)) < len(variables):
            raise RequestError("write count(condition, x), or count(condition, a, b) for pairs")
        return apply(name, joined("and", conditions), *variables)
    if not least <= len(arguments) <= most:
        raise RequestError(f"{name} cannot take {len(arguments)} arguments")
    if name in ("even", "odd"):
        return apply("congruent", arguments[0], number(name == "odd"), number(2))
    if name in ("sqrt", "cbrt"):
        return apply("^", arguments[0], apply("/", number(1), number(2 if name == "sqrt" else 3)))
    return apply("^", Node("e"), *arguments) if name == "exp" else apply(name, *arguments)
