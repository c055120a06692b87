// Works in a fiber. The argument chooses what stands for its first caller.
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "busy.h"

static volatile unsigned sink;
static char stack[1 << 16] __attribute__((aligned(16)));

NOINLINE void leaf(void) {
  while (busy())
    for (int i = 0; i < 2000000; i++) sink += i;
  exit(0);
}

NOINLINE void entry(void) {
  leaf();
  KEEP_FRAME();
}

NOINLINE void finish(void) { abort(); }

int main(int count, char **arguments) {
  if (!strcmp(arguments[1], "ucontext")) {
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, entry, 0);
    setcontext(&fiber);
  }
#ifdef __x86_64__
  void *caller = !strcmp(arguments[1], "function") ? finish : NULL;
  __asm__ volatile("mov %0, %%rsp; push %1; jmp entry" : : "r"(stack + sizeof stack), "r"(caller));
#endif
}
