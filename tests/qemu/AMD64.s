# The loop of emulator.py. Offsets follow its State.
# Operands are r9-r12 and xmm1-xmm4, the result r8 or xmm0, and scratch r13, xmm5, rax, rcx and rdx.
# A second result is in r14, and goes where the carry would.
BYTES = SIZE                    # a keyword in Intel's syntax
        .intel_syntax noprefix
        .globl _start
_start: mov  ebx, STATE
next:   xor  edi, edi
        mov  rsi, rbx
        mov  edx, BYTES
        xor  eax, eax           # read
        syscall
        test rax, rax
        jz   exit
        mov  r9, [rbx+8]
        mov  r10, [rbx+16]
        mov  r11, [rbx+24]
        mov  r12, [rbx+32]
        movq xmm1, [rbx+40]
        movq xmm2, [rbx+48]
        movq xmm3, [rbx+56]
        movq xmm4, [rbx+64]
        mov  r8, [rbx+88]
        mov  rax, r8
        mov  rdx, r8
        movq xmm0, [rbx+96]
        mov  rcx, [rbx]
        push [rbx+72]
        popfq
        jmp  [snippets+rcx*8]
taken:  mov  qword ptr [rbx+104], 1
done:   pushfq
        pop  [rbx+72]
        mov  [rbx+80], r14
        mov  [rbx+88], r8
        movq [rbx+96], xmm0
        mov  edi, 1
        mov  rsi, rbx
        mov  edx, BYTES
        mov  eax, 1             # write
        syscall
        jmp  next
exit:   mov  eax, 60
        syscall
