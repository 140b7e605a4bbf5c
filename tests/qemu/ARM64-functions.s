// The loop of functions.py, and the macros of assembler.py. None of those touches NZCV.
// x19 points to the call, x20 to the slots, and x21 to the functions' memory.
        .macro get r, slot;     ldr x\r, [x20, 8*\slot];        .endm
        .macro put r, slot;     str x\r, [x20, 8*\slot];        .endm
        .macro getf r, slot;    ldr d\r, [x20, 8*\slot];        .endm
        .macro putf r, slot;    str d\r, [x20, 8*\slot];        .endm
        .macro argument r, n;   ldr x\r, [x19, WORDS+8*\n];     .endm
        .macro result r, n;     str x\r, [x19, WORDS+8*\n];     .endm
        .macro sum r, s;        add x\r, x\r, x\s;              .endm
        .macro rebase r;        add x\r, x\r, x21;              .endm
        .macro nilcheck r;      cbnz x\r, 1f; b panic; 1:;      .endm
        .macro constant r, c
        movz x\r, (\c)&0xffff
        .irp n, 16, 32, 48;     movk x\r, ((\c)>>\n)&0xffff, lsl \n;    .endr
        .endm
        .macro transfer call
        mov  x0, \call-63       // standard input for read, and standard output for write
        mov  x1, x19
        mov  x2, x22
        mov  x8, \call
        svc  0
        .endm

        .globl _start
_start: constant 19, STATE
        constant 20, SLOTS
        constant 21, MEMORY
        constant 22, SIZE
next:   transfer 63
        cbz  x0, exit
        ldr  x9, [x19]
        adr  x10, functions
        ldr  x9, [x10, x9, lsl 3]
        br   x9
panic:  mov  x9, 1
        str  x9, [x19, 8]
return: transfer 64
        b    next
exit:   mov  x8, 93
        svc  0
