/* A program with no unwind tables at all, whose hot function lies just behind its entry point. */
__asm__(".globl _start\n"
        "_start: call middle\n  mov $60, %eax\n  xor %edi, %edi\n  syscall\n"
        "middle: call leaf\n  ret\n"
        "leaf: mov $200000000, %ecx\n"
        "1: imul %rax, %rax\n  dec %ecx\n  jnz 1b\n  ret\n");
