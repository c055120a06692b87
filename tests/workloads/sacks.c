/* sacks KIND AMOUNT EXTRA: does AMOUNT of work in `carry`, and EXTRA percent more in `weigh`.
 * A unit of work takes about a millisecond. `steady` work lasts exactly that on the thread's CPU
 * clock, as on a machine that never changes its speed; `cpu` and `memory` work is a fixed number
 * of steps, and takes what the machine makes of it. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CELLS (1u << 24)

static volatile unsigned sink;
static unsigned *cells;

static long cpu_us(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void work(char kind, long units) {
  if (kind == 's') {
    for (long end = cpu_us() + units * 1000; cpu_us() < end;)
      for (int i = 0; i < 50000; i++) sink = sink * 31 + i;
  } else if (kind == 'c') {
    for (long i = 0; i < units * 700000; i++) sink = sink * 31 + i;
  } else {
    for (long i = 0; i < units * 2640; i++) sink = cells[sink % CELLS] + sink * 1664525 + 1013904223;
  }
}

__attribute__((noipa)) void carry(char kind, long units) { work(kind, units); }
__attribute__((noipa)) void weigh(char kind, long units) { work(kind, units); }

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  char kind = argv[1][0];
  long amount = atol(argv[2]);
  if (kind == 'm') cells = memset(malloc(CELLS * sizeof *cells), 1, CELLS * sizeof *cells);
  carry(kind, amount / 2);
  weigh(kind, amount / 2 + amount * atol(argv[3]) / 100);
  return 0;
}
