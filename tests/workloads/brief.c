// Work that a clock on each thread misses. It prints the milliseconds that the kernel charged.
//   brief processes COUNT    processes of a third of a millisecond
//   brief threads COUNT      threads of the same length
//   brief server MS          a child that works for MS after each byte of input, and says "ready"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static long microseconds_used(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

KEPT static void *work(void *microseconds) {
    for (long until = microseconds_used() + (long)microseconds; microseconds_used() < until;)
        for (volatile int turn = 0; turn < 50000; turn++) {}
    return NULL;
}

static long charged(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

static void serve(long milliseconds) {
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) work((void *)(milliseconds * 1000));
    _exit(0);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    long amount = atol(argv[2]);
    if (!strcmp(argv[1], "server")) {
        if (!fork()) serve(amount);
        wait(NULL);
    } else if (!strcmp(argv[1], "threads")) {
        for (pthread_t thread; amount-- > 0; pthread_join(thread, NULL))
            pthread_create(&thread, NULL, work, (void *)300);
    } else {
        for (; amount-- > 0; wait(NULL))
            if (!fork()) _exit(work((void *)300) != NULL);
    }
    printf("%ld\n", charged(RUSAGE_SELF) + charged(RUSAGE_CHILDREN));
    return 0;
}
