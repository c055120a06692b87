/* A pool's thread takes the name of each job: 2 × 100 ms of CPU as job-a, then as job-b. */
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

static long cpu_milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void burn(void) {
    for (long end = cpu_milliseconds() + 100; cpu_milliseconds() < end;)
        for (volatile int i = 0; i < 100000; i = i + 1) {}
}

__attribute__((noipa)) static void work_a(void) { burn(); }
__attribute__((noipa)) static void work_b(void) { burn(); }

static void *pool(void *unused) {
    for (int round = 0; round < 2; round++) {
        prctl(PR_SET_NAME, "job-a");
        work_a();
        prctl(PR_SET_NAME, "job-b");
        work_b();
        prctl(PR_SET_NAME, "idle");
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, pool, NULL);
    return pthread_join(thread, NULL);
}
