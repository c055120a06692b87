/* Allocates, works and forks on a fiber whose stack has a forbidden page below it.
 * Usage: small_stacks FIBER_BYTES [SIGNAL_STACK_BYTES] */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static void *volatile block;
static volatile long sink;
static size_t fiber_bytes, signal_stack_bytes;
static int child_status = -1;

static stack_t guarded_stack(size_t bytes) {
  enum { ROOM = 1 << 16 };
  char *start = mmap(0, 2 * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + ROOM, ROOM, PROT_READ | PROT_WRITE);
  return (stack_t){.ss_sp = start + ROOM, .ss_size = bytes};
}

static long cpu_ms(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

__attribute__((noipa)) void work(void) {
  block = malloc(1000);
  for (long end = cpu_ms() + 100; cpu_ms() < end;)
    for (int i = 0; i < 50000; i++) sink++;
}

__attribute__((noipa)) void in_fiber(void) {
  work();
  if (fork() == 0) _exit(7);
  wait(&child_status);
}

static void *run(void *unused) {
  stack_t found;
  sigaltstack(0, &found);
  printf("signal stack: %zu\n", found.ss_size);
  if (signal_stack_bytes) {
    stack_t own = guarded_stack(signal_stack_bytes);
    sigaltstack(&own, 0);
  }
  ucontext_t caller, fiber;
  getcontext(&fiber);
  fiber.uc_stack = guarded_stack(fiber_bytes);
  fiber.uc_link = &caller;
  makecontext(&fiber, in_fiber, 0);
  swapcontext(&caller, &fiber);
  printf("child's status: %d\n", child_status);
  return unused;
}

int main(int argc, char **argv) {
  fiber_bytes = atoi(argv[1]);
  signal_stack_bytes = argc > 2 ? atoi(argv[2]) : 0;
  run(0);
  pthread_t thread;
  pthread_create(&thread, 0, run, 0);
  pthread_join(thread, 0);
}
