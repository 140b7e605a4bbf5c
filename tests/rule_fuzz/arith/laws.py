"""Ops to go beside those of `arith`, the laws that hold of both, and the sorts of their terms.

A sort stands for a type: T and N are integers, with N the narrower, and B has one bit.
F and G are floats, with G the narrower; H is an integer as wide as F. Z is a bigint and
R a record. A pair of sorts is a tuple.
"""

import re

from tests.rule_fuzz.terms import is_node, parse

DECLARATIONS = """\
record Span { low, high int8 }
op (Freeze x:T) T  where T: anyint  lazy  = if ispoison(x) then undefined else x
op (Both x:T y:T) T  where T: anyint  lazy  = if x == 0 then 0 else x & y
op (Scale {by:int8 = 1, plus:int8 = 0, exact:bool = false} x:T) T  where T: anyint  = if exact && x&1 != 0 then poison else x*T(by) + T(plus)
op (Offset x:T by:T?) T  where T: anyint  = if len(by) == 0 then x else x + by[0]
op (Any xs:T...) T  where T: anyint  = T(any([x != 0 for x in xs]))
op (Head x:T xs:T...) T  where T: anyint  = x
op (Among {keys:[]int8} x:T) T  where T: anyint  = T(any([T(k) == x for k in keys]))
op (Big [c:bigint]) bigint  = c
op (BigAdd x:bigint y:bigint) bigint  commutative  = x + y
op (BigMul x:bigint y:bigint) bigint  commutative  = x * y
op (BigMin x:bigint y:bigint) bigint  commutative  = min(x, y)
op (BigDiv x:bigint y:bigint) bigint  requires y != 0  = floordiv(x, y)
op (BigMod x:bigint y:bigint) bigint  requires y != 0  = floormod(x, y)
op (Join x:int8 y:int8) Span  = Span{x, y}
op (Flip s:Span) Span  = Span{s.high, s.low}
op (Low s:Span) int8  = s.low
op (High s:Span) int8  = s.high
func holds(keys []int8, x T) bool  where T: anyint  = any([T(k) == x for k in keys])
""".splitlines()

# The root's sort, the pattern, the conditions and the result. `#c` is the constant c.
_LAWS = """
T; (addi x #0);; x
T; (subi x x);; #0
T; (subi (addi x y) y);; x
T; (addi (subi x y) y);; x
T; (addi #c #d);; #c+d
T; (subi #c #d);; #c-d
T; (xori #c #d);; #c^d
T; (minui #c #d);; #signed(min(unsigned(c),unsigned(d)))
T; (shrsi #c #d);; #c>>unsigned(d)
T; (shli #c #d);; #c<<unsigned(d)
T; (addi (addi x #c) #d);; (addi x #c+d)
T; (addi {nuw: true} (addi {nuw: true} x #c) #d);; (addi {nuw: true} x #c+d)
T; (subi x #c);; (addi x #-c)
T; (subi {nsw: f} x #c); c != lowest(c); (addi {nsw: f} x #-c)
T; (addi {nsw: f, nuw: g} x x); width(x) > 1; (shli {nsw: f, nuw: g} x #1)
T; (muli x #1);; x
T; (muli x #4);; (shli x #2)
T; (muli {nsw: f} x #-1); width(x) > 1; (subi {nsw: f} #0 x)
T; (muli x #c); popcount(c) == 1; (shli x #resize(ctz(c)))
T; (divui x #c); popcount(c) == 1; (shrui x #resize(ctz(c)))
T; (remui x #8);; (andi x #7)
T; (divsi x #-1);; (subi {nsw: true} #0 x)
T; (divui x x);; #1
T; (andi x (ori x y));; x
T; (andi x #-1);; x
T; (xori (xori x y) y);; x
T; (xori (ori x y) (andi x y));; (xori x y)
T; (subi #-1 x);; (xori x #-1)
T; (shrui (shli {nuw: true} x y) y);; x
T; (shrsi (shli {nsw: true} x y) y);; x
T; (shrui (shli x #c) #c);; (andi x #signed(^unsigned(c^c)>>unsigned(c)))
T; (maxsi (minsi x y) x);; x
T; (addi! #c x); c == 0; x
T; (ori! #c (xori x y));; (ori (xori x y) #c)
T; (select p x x);; x
T; (select #1 x y);; x
T; (select (xori p #1) x y);; (select p y x)
T; (select (cmpi {predicate: slt} x y) x y);; (minsi x y)
T; (select (cmpi {predicate: eq} x y) x y);; y
B; (select p q #0);; (andi p (Freeze q))
B; (select p #1 q);; (ori p (Freeze q))
B; (cmpi {predicate: slt} x x);; #0
B; (cmpi {predicate: sgt} (addi {nsw: true} x #c) x); c > 0; #1
B; (cmpi {predicate: eq} (subi x y) #0);; (cmpi {predicate: eq} x y)
B; (cmpi {predicate: ult} #c #d);; #resize(unsigned(c)<unsigned(d))
B; (cmpi {predicate: r} #c #d);; #resize(compare(r,c,d))
N; (trunci (extsi n));; n
N; (trunci #c);; #resize(c)
T; (extui #c);; #resize(unsigned(c))
T; (extsi #c);; #resize(c)
T; (andi (extui n) (extui m));; (extui (andi n m))
T; (Select0 (addui_extended x y));; (addi x y)
T; (Select1 (mului_extended x #1));; #0
T; (Select1 (mulsi_extended x #0));; #0
T; (addi (Select0 t:(mului_extended x y)) (Select1 t));; (addi (Select1 t) (muli x y))
T; (addi x y);; (Select0 (addui_extended x y))
T; (muli x y);; (Select0 (mulsi_extended x y))
B; (Select1 (addui_extended x y));; (cmpi {predicate: ult} (addi x y) x)
TT; (mului_extended x #1);; (MakeTuple x #0)
TT; (mulsi_extended x z:(constant [0]));; (MakeTuple z z)
TT; (mulsi_extended x (Offset y));; (mulsi_extended y x)
TB; (addui_extended x y);; (MakeTuple (addi x y) (cmpi {predicate: ult} (addi x y) y))
T; (subi s:(addi x y) x); s.Uses == 1; y
T; (Freeze #c);; #c
T; (Freeze x:(Freeze y));; x
T; (Both x y);; (andi x (Freeze y))
T; (andi x y);; (Both x y)
T; (Scale {by: 1, plus: 0} x);; x
T; (Scale {by: j, plus: k} #c);; #c*resize(j)+resize(k)
T; (Scale {by: 0, plus: k} x);; #resize(k)
T; (subi #0 x);; (Scale {by: -1} x)
T; (Offset x);; x
T; (Offset x y);; (addi x y)
T; (Offset x ys...); len(ys) == 0; x
T; (Offset #0 ys...); len(ys) == 1; ys[0]
T; (Head x ___);; x
T; (Head x y xs...);; (Head x xs...)
T; (Any #0 x xs...);; (Any x xs...)
T; (Any #c ___); c != 0; #1
T; (Among {keys: ks} x); len(ks) == 0; #0
T; (Among {keys: ks} #c);; #resize(holds(ks,c))
T; (Among {keys: ks} x); len(ks) == 2; (Any (Among {keys: [ks[0]]} x) (Among {keys: [ks[1]]} x))
Z; (BigAdd a (Big [0]));; a
Z; (BigAdd (BigAdd a (Big [c])) (Big [d]));; (BigAdd a (Big [c+d]))
Z; (BigDiv (Big [c]) (Big [d])); d != 0; (Big [floordiv(c,d)])
Z; (BigMod (Big [c]) (Big [d])); d > 0 && c >= 0; (Big [c%d])
Z; (BigMod (BigMul a (Big [4])) (Big [2]));; (Big [0])
Z; (BigDiv (BigMul a (Big [3])) (Big [3]));; a
Z; (BigMin (BigAdd a (Big [c])) a); c >= 0; a
T; (Low (Join x y));; x
T; (High (Flip (Join x y)));; x
T; (addi (Low (Flip s:(Join x y))) z);; (addi (High s) z)
F; (negf (negf {nsz: false} e));; e
F; (negf (constant.float [c]));; (constant.float [-c])
F; (subf e h);; (addf e (negf h))
F; (addf {nnan: true} e (negf {nsz: false} h));; (subf {nnan: true} e h)
F; (select p e e);; e
F; (bitcast #0);; (constant.float [0.0])
F; (extf (constant.float [c])); !isnan(c); (constant.float [c])
B; (cmpf {predicate: olt} e e);; #0
B; (cmpf {predicate: oeq, nnan: true} e e);; #1
B; (cmpf {predicate: ogt} (negf {nsz: false} e) (negf h));; (cmpf {predicate: olt} e h)
"""
# What no signature of these says by itself: the sorts of their operands.
_OPERANDS = {
    "cmpi": "TT", "cmpf": "FF", "extsi": "N", "extui": "N", "trunci": "T", "extf": "G",
    "Low": "R", "High": "R", "Join": "TT",
}  # fmt: skip
_ATTRIBUTE = re.compile(r"(\w+): (\[.*\]|[^,]+)")


def term(text):
    """Parse a term in which the ops of `arith` go without their prefix."""
    constants = []

    def constant(found):
        written = found[1]
        while written.count(")") > written.count("("):
            written = written[:-1]
        constants.append(f"(arith.constant [{written}])")
        return "#" + found[1][len(written) :]

    text = re.sub(r"#(\S+)", constant, text.strip())
    text = re.sub(r"(?<!\w)\((?=[a-z])", "(arith.", text)
    return parse(re.sub("#", lambda _: constants.pop(0), text))


LAWS = [line.split(";") for line in _LAWS.strip().splitlines()]


def op_of(node):
    return node.op.removeprefix("arith.").removesuffix("!")


def attributes(node):
    return dict(_ATTRIBUTE.findall(node.aux))


def set_attributes(node, values):
    node.aux = ", ".join(f"{name}: {value}" for name, value in values.items())


def operand_sorts(node, sort):
    match op_of(node):
        case "select":
            return "B", sort, sort
        case "MakeTuple":
            return sort
        case "bitcast":
            return "H" if sort == "F" else "F"
        case "Select0" | "Select1":
            adds = is_node(node.args[0]) and op_of(node.args[0]) == "addui_extended"
            return [(sort, "B" if adds else sort)]
    return _OPERANDS.get(op_of(node)) or [sort[0]] * len(node.args)


def operands(node, sort):
    """Yield each (node, index, sort) at or below `node` that holds an operand."""
    for i, of in enumerate(operand_sorts(node, sort) if is_node(node) else ()):
        yield node, i, of
        yield from operands(node.args[i], of)
