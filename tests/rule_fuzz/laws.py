"""Right rules, and a few that only look right, from which mutation starts.

`$` is a width and `%` a smaller one. `;` ends a rule that comes earlier in the file.
`SMALL(x)` is some way to learn that x is below 128, `ZEROS(x)` its zero bits, and
`EQUAL(x)` a value that equals it. A law is used in each world that has its ops, or variants of them.
"""

_ALGEBRA = """
(Neg$ (Neg$ x)) => x
(Com$ (Com$ x)) => x
(Sub$ (Add$ x y) y) => x
(Add$ (Sub$ x y) y) => x
(Xor$ (Xor$ x y) y) => x
(Sub$ x x) => (Const$ [0])
(Xor$ x x) => (Const$ [0])
(And$ x x) => x
(Add$ x (Const$ [0])) => x
(Sub$ x (Const$ [0])) => x
(Mul$ x (Const$ [1])) => x
(Mul$ x z:(Const$ [0])) => z
(And$ x (Const$ [0])) => (Const$ [0])
(Or$ x z:(Const$ [-1])) => z
(And$ x (Or$ x y)) => x
(Or$ x z:(Or$ x y)) => z
(And$ x z:(And$ x y)) => z
(Max64 x z:(Max64 x y)) => z
(Add$ x (Neg$ y)) => (Sub$ x y)
(Neg$ (Sub$ x y)) => (Sub$ y x)
(Neg$ x) => (Sub$ (Const$ [0]) x)
(Com$ x) => (Xor$ x (Const$ [-1]))
(Sub$ x y) => (Add$ x (Neg$ y))
(Sub$ x (Sub$ y z)) => (Add$ (Sub$ x y) z)
(Com$ (And$ x y)) => (Or$ (Com$ x) (Com$ y))
(Mul$ x (Const$ [2])) => (Add$ x x)
(Add$ (Add$ x (Const$ [c])) (Const$ [d])) => (Add$ x (Const$ [c+d]))
(Div$u x (Const$ [1])) => x
(Div$u x x) => (Const$ [1])
(Div$u z:(Const$ [0]) x) => z
(Neg$ (Div$u x y)) => (Sub$ (Const$ [0]) (Div$u x y))
(Lsh$x64 x (Const64 [c])) && uint64(c) >= $ => (Const$ [0])
(Trunc$to% (ZeroExt%to$ x)) => x
(Trunc$to% (Add$ x y)) => (Add% (Trunc$to% x) (Trunc$to% y))
(ZeroExt%to$ (Trunc$to% x)) => (And$ x (Const$ [1<<% - 1]))
(Neg64F (Neg64F x)) => x
(Add64F x (Neg64F y)) => (Sub64F x y)
"""
_CONSTANTS = """
(Add$ (Const$ [c]) (Const$ [d])) => (Const$ [c+d])
(Sub$ (Const$ [c]) (Const$ [d])) => (Const$ [c-d])
(Xor$ (Const$ [c]) (Const$ [d])) => (Const$ [c^d])
(Div$u (Const$ [c]) (Const$ [d])) && d != 0 => (Const$ [int$(uint$(c)/uint$(d))])
(Less$ (Const$ [c]) (Const$ [d])) => (ConstBool [c < d])
(Less$U (Const$ [c]) (Const$ [d])) && c >= 0 && d > c => (ConstBool [true])
(Sub$ (Const$ [c]) (Const$ [c])) => (Const$ [0])
(And$ x (Const$ [c])) && c == -1 => x
(Or$ x z:(Const$ [c])) && c+1 == 0 => z
(Add$ x y) && y.Op == Const$ && y.AuxInt == 0 => x
(Eq$ (Const$ [c]) (Const$ [d])) && c == d => (ConstBool [true]); (Eq$ (Const$ [c]) (Const$ [d])) => (ConstBool [false])
(And$ x (Const$ [c])) && c != 0 => (Com$ (Or$ (Com$ x) (Const$ [^c]))); (And$ x z:(Const$ [c])) => z
(Sub$ x (Const$ [c])) && c != 0 => (Add$ x (Const$ [-c])); (Sub$ x (Const$ [c])) => x
"""
_CHOICES = """
(Not (Not x)) => x
(Eq$ x x) => (ConstBool [true])
(Less$ x x) => (ConstBool [false])
(Eq$ (Sub$ x y) (Const$ [0])) => (Eq$ x y)
(Not (Less$ x y)) => (Leq$ y x)
(Sub$ x y) && x == y => (Const$ [0])
(Xor$ x y) && x.ID == y.ID => (Const$ [0])
(Add$ x y) && x.ID > y.ID => (Add$ y x)
(CondSelect x x z) => x
(CondSelect x y (ConstBool [true])) => x
(CondSelect x y (Not z)) => (CondSelect y x z)
(CondSelect x y (Eq$ x y)) => y
(CondSelect (Neg$ x) (Neg$ y) z) => (Neg$ (CondSelect x y z))
(Neg$ (CondSelect x (Neg$ y) z)) => (CondSelect (Neg$ x) y z)
(Phi (Const$ [c]) (Const$ [c])) => (Const$ [c])
(Phi (Neg$ x) (Neg$ x)) => (Neg$ x)
(Phi (Neg$ x) (Neg$ y)) => (Neg$ (Phi x y))
(Neg$ (Phi (Neg$ x) (Neg$ y))) => (Phi x y)
(Phi x (Add$ y (Const$ [0]))) => (Phi x y)
(Sub$ (Phi x y) (Phi x y)) => (Const$ [0])
(Neg$ z:(Phi x (And$ z x))) => (Neg$ x)
(Add$ (Phi x y) (Phi (Neg$ x) (Neg$ y))) => (Const$ [0])
(Sub$ z:(Phi x y) x) && z.Args[1] == x => (Const$ [0])
(Select0 (MakeTuple x y)) => x
(Select1 (MakeTuple x y)) => y
(SelectN [2] (MakeTuple x x (Neg$ y))) => (Neg$ y)
(SelectN [i] (MakeTuple x y)) && i != 1 => x
(Select1 (Mul32uhilo x y)) => (Mul32 x y)
(Select0 (Add64carry x y (Const64 [0]))) => (Add64 x y)
"""
_BLOCKS = """
(If (Not x) yes no) => (If x no yes)
(If (ConstBool [true]) yes no) => (First yes no)
(If (ConstBool [c]) yes no) && !c => (First no yes)
(If (Eq$ x x) yes no) => (First yes no)
(If (Eq$ x (Const$ [0])) yes no) => (IfZero$ x yes no)
(IfZero$ (Sub$ x y) yes no) => (If (Eq$ x y) yes no)
(First yes no) => (If (ConstBool [false]) no yes)
(Exit m) => (Exit m)
"""
_MEMORY = """
(Load <t> p (Store {u} p x m)) && t == u => x
(Load <t> p (Store {t} p x m)) => x
(Store {t} p x (Store {t} p y m)) => (Store {t} p x m)
(Store {t} p x (Store {u} p y m)) && t.Size() >= u.Size() => (Store {t} p x m)
(Store {t} p x (Store {u} p y m)) && y.Type.Size() == u.Size() => (Store {t} p x m)
(Store {t} p (Load <t> p m) m) => m
(Store {t} p x s:(Store {t} p x m)) => s
(Load <t> (OffPtr [c] p) (Store {u} p x m)) && c >= 8 => (Load <t> (OffPtr [c] p) m)
(Load <t> (OffPtr [0] p) m) => (Load <t> p m)
(Sub$ (Load p m) (Load p m)) => (Const$ [0])
(Trunc$to% (Load p m)) => (Load p m)
(Neg$ (Load p m)) => (Sub$ (Const$ [0]) (Load p m))
(Select1 (AtomicLoad$ p m)) => m
(Select0 (AtomicLoad$ p m)) => (Load p m)
(Select0 (AtomicLoad$ p (Store {t} p x m))) && t.Size()*8 == $ && t.IsInteger() => x
(AtomicLoad$ p m) => (MakeTuple (Load <typ.UInt$> p m) m)
(Select1 (AtomicExchange$ p x m)) => (AtomicStore$ p x m)
(AtomicStore$ p x (AtomicStore$ p y m)) => (AtomicStore$ p x m)
(AtomicAdd$ p (Const$ [0]) m) => (AtomicLoad$ p m)
(NilCheck q:(NilCheck p m) m) => q
(NilCheck p (Store {t} q x m)) => (NilCheck p m)
(IsNonNil (NilCheck p m)) => (ConstBool [true])
(Convert p m) => p
"""
_KNOWLEDGE = """
(And$ x (Const$ [127])) && SMALL(x) => x
(Less$ x (Const$ [0])) && SMALL(x) => (ConstBool [false])
(ZeroExt%to$ (Trunc$to% x)) && SMALL(x) => x
(SignExt%to$ x) && SMALL(x) => (ZeroExt%to$ x)
(ZeroExt%to$ x) && x.Type.Size()*8 == % && SMALL(x) => x
(And$ x (Const$ [c])) && uint64(uint$(c))&^ZEROS(x) == 0 => (Const$ [0])
(And$ x (Const$ [1])) && ZEROS(x)&1 == 1 => (Const$ [0])
(Or$ x y) && (ZEROS(x)|ZEROS(y))&255 == 255 && $ == 8 => (Add$ x y)
(Eq$ x (Const$ [c])) && uint64(uint$(c))&ZEROS(x) != 0 => (ConstBool [false])
(Com$ x) && EQUAL(x) != x => (Com$ EQUAL(x))
(Sub$ x y) && EQUAL(x) == EQUAL(y) => (Const$ [0])
(Or$ x x) && EQUAL(x).Type == x.Type => EQUAL(x)
(CondSelect (Div$u x y) z (Eq$ y (Const$ [0]))) => z
(CondSelect x:(NilCheck p m) q (IsNonNil p)) => x
(CondSelect x y z) && guardedAs(z, true, b) => x
"""
_OWN = """
(Same$ x) => x
(Same$ (Same$ x)) => (Same$ x)
(Neg$ (Neg$ x)) => (Same$ x)
(Add$ x (Zero$)) => x
(Sub$ x x) => (Zero$)
(Zero$) => (Const$ [0])
(First$ x y) => x
(First$ x (Const$ [c])) => x
(Either$ x y) => x
(Either$ x x) => x
(Sub$ (Object$ {o}) (Object$ {o})) => (Const$ [0])
(CondSelect x:(Object$ {o}) (Object$ {o}) z) => x
(Add$ ...) => (Add$ ...)
(Sub$ ...) => (Sub$ ...)
(Same$ ...) => (Same$ ...)
(Less$ ...) => (Less$ ...)
(Div$u ...) => (Div$u ...)
(Load ...) => (Load ...)
(AtomicLoad$ ...) => (AtomicLoad$ ...)
"""
_MACHINE = """
(Trunc$to% x) => x
(ZeroExt%to$ x) => (ZeroExt%to$ x)
(ADD x (MOVDconst [c])) => (ADDconst [c] x)
(ADD x (SLLconst [c] y)) => (ADDshiftLL [c] x y)
(MOVWUreg z:(MOVBUreg x)) => z
(MOVBUreg (MOVWreg x)) => (MOVBUreg x)
(MOVBUreg z:(MOVBUload p m)) => z
(MOVWUreg x) && x.Type.Size() == 4 && SMALL(x) => x
(MOVBreg x) && x.Type.Size() == 1 && SMALL(x) => x
(MOVBreg (MOVBUload [c] {o} p m)) => (MOVBload [c] {o} p m)
(MOVBstore [c] {o} p (MOVBUreg x) m) => (MOVBstore [c] {o} p x m)
(MOVDload [c] {o} p (MOVDstore [c] {o} p x m)) => x
(MOVDstore [c] {o} p x (MOVWstore [c] {o} p y m)) => (MOVDstore [c] {o} p x m)
(Load <t> p m) && t.Size() == 1 && t.IsInteger() => (MOVBUload p m)
(Store {t} p x m) && t.Size() == 4 && t.IsInteger() => (MOVWstore p x m)
(Eq64 x y) => (Equal (CMP x y))
(Less32U x y) => (LessThanU (CMPW x y))
(CMP x (MOVDconst [c])) => (CMPconst [c] x)
(CMP (MOVDconst [c]) x) => (InvertFlags (CMPconst [c] x))
(Equal (InvertFlags z)) => (Equal z)
(CSEL [c] x x z) => x
(If (Equal z) yes no) => (EQ z yes no)
(If x yes no) => (TBNZ [0] x yes no)
(EQ (CMPconst [0] x) yes no) => (Z x yes no)
(NZ x yes no) => (Z x no yes)
"""
# These take the solver a hundred times as long as the others.
COSTLY = """
(Store {t} p x (Store {t} q x m)) && p.ID < q.ID => (Store {t} q x (Store {t} p x m))
(Store {t} p x (Store {u} q y (Store {t} p z m))) => (Store {t} p x (Store {u} q y m))
(Mul64F x (Const64F [1])) => x
(Sub32F x (Const32F [0])) => x
(SelectN [i] (MakeTuple x y x)) && i != 1 => x
(Exit (Store {t} p x m)) => (Exit m)
(Mul$ x (Const$ [c])) && c > 0 && c&(c-1) == 0 => (Lsh$x64 x (Const64 [ctz(c)]))
""".strip().splitlines()

# A topic is drawn first, so that each has an even share.
TOPICS = [
    text.strip().splitlines()
    for text in (
        *(_ALGEBRA, _ALGEBRA, _CONSTANTS, _CHOICES, _BLOCKS, _MEMORY, _KNOWLEDGE),
        *(_OWN, _MACHINE),
    )
]
