// A thread that sleeps and touches new pages under 200 frames of 1 KiB each.
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "busy.h"

NOINLINE void sleeps(void) {
  usleep(2000);
  KEEP_FRAME();
}

NOINLINE void touches(void) {
  volatile char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *page = 1;
  munmap((void *)page, 1);
}

NOINLINE int descend(int levels) {
  volatile char frame[1024];
  frame[0] = 0;
  if (levels > 1) return descend(levels - 1) + frame[0];
  for (int round = 0; round < 300; round++) {
    touches();
    sleeps();
  }
  return frame[0];
}

static void *thread_main(void *levels) { return (void *)(long)descend((long)levels); }

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, thread_main, (void *)200);
  return pthread_join(thread, NULL);
}
