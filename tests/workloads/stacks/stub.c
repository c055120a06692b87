// Calls through generated code of the shape that `python -X perf` uses on x86-64.
#include <string.h>
#include <sys/mman.h>

#include "busy.h"

// sub $8, %rsp; call *%rdi; add $8, %rsp; ret
static const char STUB[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";

NOINLINE void leaf(void) {
  while (busy())
    for (volatile int i = 0; i < 2000000; i++) {}
}

NOINLINE void mid(void (*stub)(void (*)(void))) {
  stub(leaf);
  KEEP_FRAME();
}

int main(void) {
  int everything = PROT_READ | PROT_WRITE | PROT_EXEC;
  mid(memcpy(mmap(NULL, 4096, everything, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), STUB, sizeof STUB));
  return 0;
}
