# The loop of emulator.py. Offsets follow its State.
# Operands are x19-x22 and f19-f22, the result x18 or f18, and scratch x23 and f23.
# A second result is in x24, and goes where the carry would.
        .option norelax
        .globl _start
_start: li   s1, STATE
next:   li   a0, 0
        mv   a1, s1
        li   a2, SIZE
        li   a7, 63             # read
        ecall
        beqz a0, exit
        ld   x19, 8(s1)
        ld   x20, 16(s1)
        ld   x21, 24(s1)
        ld   x22, 32(s1)
        fld  f19, 40(s1)
        fld  f20, 48(s1)
        fld  f21, 56(s1)
        fld  f22, 64(s1)
        ld   x18, 88(s1)
        fld  f18, 96(s1)
        ld   t0, 0(s1)
        la   t1, snippets
        sh3add t0, t0, t1
        ld   t0, 0(t0)
        jr   t0
taken:  li   t0, 1
        sd   t0, 104(s1)
done:   sd   x24, 80(s1)
        sd   x18, 88(s1)
        fsd  f18, 96(s1)
        li   a0, 1
        mv   a1, s1
        li   a2, SIZE
        li   a7, 64             # write
        ecall
        j    next
exit:   li   a7, 93
        ecall
