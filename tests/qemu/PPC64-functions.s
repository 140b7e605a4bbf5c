# The loop of functions.py, and the macros of assembler.py. None of those touches CR0 or XER.
# r31 points to the call, r30 to the slots, and r29 to the functions' memory.
        .macro get r, slot;     ld 14+\r, 8*\slot(30);          .endm
        .macro put r, slot;     std 14+\r, 8*\slot(30);         .endm
        .macro getf r, slot;    lfd 14+\r, 8*\slot(30);         .endm
        .macro putf r, slot;    stfd 14+\r, 8*\slot(30);        .endm
        .macro argument r, n;   ld 14+\r, WORDS+8*\n(31);       .endm
        .macro result r, n;     std 14+\r, WORDS+8*\n(31);      .endm
        .macro sum r, s;        add 14+\r, 14+\r, 14+\s;        .endm
        .macro rebase r;        add 14+\r, 14+\r, 29;           .endm
        .macro nilcheck r;      cmpdi 7, 14+\r, 0; bne 7, 1f; b panic; 1:;      .endm
        .macro constant r, c
        lis  14+\r, (\c)@highest
        ori  14+\r, 14+\r, (\c)@higher
        sldi 14+\r, 14+\r, 32
        oris 14+\r, 14+\r, (\c)@high
        ori  14+\r, 14+\r, (\c)@l
        .endm
        .macro transfer call
        li   0, \call
        li   3, \call-3         # standard input for read, and standard output for write
        mr   4, 31
        mr   5, 28
        sc
        .endm

        .abiversion 2
        .globl _start
_start: constant 17, STATE
        constant 16, SLOTS
        constant 15, MEMORY
        constant 14, SIZE
next:   transfer 3
        cmpdi 3, 0
        beq   exit
        ld    9, 0(31)
        sldi  9, 9, 3
        addis 9, 9, functions@ha
        ld    9, functions@l(9)
        mtctr 9
        bctr
panic:  li    9, 1
        std   9, 8(31)
return: transfer 4
        b     next
exit:   li    0, 1
        sc
