// The loop of emulator.py. Offsets follow its State.
// Operands are x1-x4 and d1-d4, the result x0 or d0, and scratch x5, x6 and d5.
        .globl _start
_start: mov  x19, STATE
next:   mov  x0, 0
        mov  x1, x19
        mov  x2, SIZE
        mov  x8, 63             // read
        svc  0
        cbz  x0, exit
        ldp  x1, x2, [x19, 8]
        ldp  x3, x4, [x19, 24]
        ldp  d1, d2, [x19, 40]
        ldp  d3, d4, [x19, 56]
        ldr  x9, [x19, 72]
        lsl  x9, x9, 28
        msr  nzcv, x9
        ldr  x0, [x19, 88]
        ldr  d0, [x19, 96]
        ldr  x9, [x19]
        adr  x10, snippets
        ldr  x9, [x10, x9, lsl 3]
        br   x9
taken:  mov  x9, 1
        str  x9, [x19, 104]
done:   mrs  x9, nzcv
        lsr  x9, x9, 28
        str  x9, [x19, 72]
        str  x0, [x19, 88]
        str  d0, [x19, 96]
        mov  x0, 1
        mov  x1, x19
        mov  x2, SIZE
        mov  x8, 64             // write
        svc  0
        b    next
exit:   mov  x8, 93
        svc  0
