# The loop of emulator.py. Offsets follow its State.
# Operands are r15-r18 and f15-f18, the result r14 or f14, and scratch r19, r20 and f19.
        .abiversion 2
        .globl _start
_start: lis    31, STATE@h
next:   li     0, 3             # read
        li     3, 0
        mr     4, 31
        li     5, SIZE
        sc
        cmpdi  3, 0
        beq    exit
        ld     15, 8(31)
        ld     16, 16(31)
        ld     17, 24(31)
        ld     18, 32(31)
        lfd    15, 40(31)
        lfd    16, 48(31)
        lfd    17, 56(31)
        lfd    18, 64(31)
        ld     9, 72(31)
        sldi   9, 9, 28
        mtcr   9
        ld     9, 80(31)
        sldi   9, 9, 29
        mtxer  9
        ld     14, 88(31)
        lfd    14, 96(31)
        ld     9, 0(31)
        sldi   9, 9, 3
        addis  9, 9, snippets@ha
        ld     9, snippets@l(9)
        mtctr  9
        li     0, 0             # as Go keeps it
        bctr
taken:  li     9, 1
        std    9, 104(31)
done:   mfcr   9
        rldicl 9, 9, 36, 60
        std    9, 72(31)
        mfxer  9
        rldicl 9, 9, 35, 63
        std    9, 80(31)
        std    14, 88(31)
        stfd   14, 96(31)
        li     0, 4             # write
        li     3, 1
        mr     4, 31
        li     5, SIZE
        sc
        b      next
exit:   li     0, 1
        sc
