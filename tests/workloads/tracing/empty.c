/* Prints the microseconds of CPU time that one call of an empty function takes. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#define CALLS 40000

/* The kernel carries out a `push` itself, and must step through any other first instruction. */
void pushes(void);
void computes(void);
__asm__(".text\n"
        ".globl pushes, computes\n"
        ".type pushes, @function\n"
        "pushes: .cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8\n"
        "pop %rbx; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc\n"
        ".size pushes, . - pushes\n"
        ".type computes, @function\n"
        "computes: .cfi_startproc; add %rdi, %rax; ret; .cfi_endproc\n"
        ".size computes, . - computes\n");

static double microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

int main(int count, char **words)
{
    void (*function)(void) = count > 1 && strcmp(words[1], "pushes") == 0 ? pushes : computes;
    double start = microseconds();
    for (int call = 0; call < CALLS; call++)
        function();
    printf("each: %f\n", (microseconds() - start) / CALLS);
}
