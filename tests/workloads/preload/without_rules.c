/* Allocates through functions that have no unwind tables. With -DBARE this is one of those, by
 * that name. The rest is to be built with frame pointers. */
#include <stdlib.h>

#ifdef BARE
void BARE(void **block, size_t size) { *block = malloc(size); }
#else
void keeps_pointer(void **, size_t), omits_pointer(void **, size_t);
static void (*volatile pointers[])(void **, size_t) = {keeps_pointer, omits_pointer};
static void *block;
static volatile int sink;

__attribute__((noipa)) void inner(int through_pointers) {
  (through_pointers ? pointers[0] : keeps_pointer)(&block, 100);
  (through_pointers ? pointers[1] : omits_pointer)(&block, 3000);
  sink++;
}

static void (*volatile pointer_to_inner)(int) = inner;

int main(void) {
  inner(0);
  pointer_to_inner(1);
}
#endif
