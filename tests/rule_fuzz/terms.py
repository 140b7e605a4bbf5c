"""Rules as trees that are easy to change, and their text."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

REST, SAME = "___", "..."
SUCCESSORS = ("yes", "no")
_TOKEN = re.compile(r"\w+:\(|\w+\(\w+\)|[()]|<[^>]*>|\[[^]]*]|\{[^}]*}|[^\s()]+")
_SLOTS = {"<": "type", "[": "auxint", "{": "aux"}


@dataclass(eq=False)
class Node:
    """An op in a pattern or a result. An operand is a node, or text such as a name."""

    op: str
    args: list = field(default_factory=list)
    name: str = ""
    type: str = ""
    auxint: str = ""
    aux: str = ""


def parse(text):
    stack = [Node("")]
    for token in _TOKEN.findall(text):
        top = stack[-1]
        if token.endswith("("):
            stack.append(Node("", name=token[:-2]))
        elif token == ")":
            stack.pop()
            stack[-1].args.append(top)
        elif len(stack) > 1 and not top.op:
            top.op = token
        elif len(stack) > 1 and token[0] in _SLOTS:
            setattr(top, _SLOTS[token[0]], token[1:-1])
        else:
            top.args.append(token)
    return stack[0].args[0]


def is_node(term):
    return isinstance(term, Node)


def is_name(term):
    """Whether `term` is a variable that stands for a value."""
    return not is_node(term) and term.isidentifier() and term not in (REST, *SUCCESSORS)


def name_of(term):
    return term.name if is_node(term) else term


def nodes(term):
    """The nodes of `term`, in the order in which they are written."""
    if not is_node(term):
        return []
    return [term, *(node for arg in term.args for node in nodes(arg))]


def places(term):
    """Each (node, index) that holds a value."""
    return [
        (node, index)
        for node in nodes(term)
        for index, arg in enumerate(node.args)
        if is_node(arg) or is_name(arg)
    ]


def mentions(term):
    """How often each name stands in `term`, its own included."""
    return Counter([name_of(term), *(name_of(n.args[i]) for n, i in places(term))])


def clone(term, **changes):
    if not is_node(term):
        return term
    return replace(term, args=[clone(arg, **changes) for arg in term.args], **changes)


def show(term, unused=()):
    if not is_node(term):
        return "_" if term in unused else term
    slots = zip(
        ("<{}>", "[{}]", "{{{}}}"), (term.type, term.auxint, term.aux), strict=True
    )
    words = [term.op, *(form.format(text) for form, text in slots if text)]
    words += [show(arg, unused) for arg in term.args]
    label = f"{term.name}:" if term.name and term.name not in unused else ""
    return f"{label}({' '.join(words)})"


@dataclass
class Rule:
    """A rule, with the rest of its file. Every node of the pattern has a name."""

    pattern: Node
    conditions: list
    result: Node | str
    block: str = ""  # what follows `@`
    helpers: list = field(default_factory=list)
    earlier: "Rule | None" = None
    names: int = 0

    def fresh(self, prefix="x"):
        self.names += 1
        return f"{prefix}{self.names}"

    def name_nodes(self):
        for node in nodes(self.pattern):
            if not node.name or node.name == "v":
                node.name = self.fresh("n")
        self.pattern.name = "v"

    def __str__(self):
        rest = f"(cond {' && '.join(self.conditions)}) " if self.conditions else ""
        result = show(self.result)
        if not is_node(self.result) and "(" in result:
            result = f"{{{result}}}"
        rest += f"(result {f'@{self.block} ' if self.block else ''}{result})"
        used = set(re.findall(r"\w+", rest))
        once = {name for name, n in mentions(self.pattern).items() if n == 1}
        line = f"(match {show(self.pattern, once - used | {'v'})}) {rest}\n"
        # Numbered in order, so that equal rules have equal text.
        numbers = {}
        line = re.sub(
            r"\b([xnk])\d+\b",
            lambda name: f"{name[1]}{numbers.setdefault(name[0], len(numbers) + 1)}",
            line,
        )
        return "".join(f"{h}\n" for h in self.helpers) + str(self.earlier or "") + line
