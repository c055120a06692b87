# A 32-bit program that writes five bytes to its standard output. Its call 4 is `stat` to others.
    .globl _start
_start:
    mov $4, %eax
    mov $1, %ebx
    mov $_start, %ecx
    mov $5, %edx
    int $0x80
    mov $1, %eax
    xor %ebx, %ebx
    int $0x80
