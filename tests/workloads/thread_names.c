/* Threads whose names look like the other fields of a line of perf script. */
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

static const char *const NAMES[] = {
    "C2 CompilerThre", "dead beef", "cc1",    "#1 worker", "12345",  "a 7 [003]",
    "t 1.500000: x",   "cycles: y", " lead",  "file.c:12", "f (/x)", "größe",
    "PERF_RECORD_X",   "U",         "k[0]",   "7/8 z",     "",       "worker 7",
};
enum { COUNT = sizeof NAMES / sizeof *NAMES };

__attribute__((noinline)) void spin(void) {
  struct timespec used;
  do {
    for (volatile int i = 0; i < 200000; i++) continue;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  } while (used.tv_nsec < 8000000);
}

static void *run(void *name) {
  prctl(PR_SET_NAME, name);
  spin();
  return NULL;
}

int main(void) {
  for (int i = 0; i < COUNT; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, (void *)NAMES[i]);
    pthread_join(thread, NULL);
  }
}
