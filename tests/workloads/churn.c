/* churn SECONDS: a little of everything that comes and goes, ten times a second. Each round has a
 * process, threads with new names, generated code at new addresses, marks with new texts and new
 * stacks. Every fifth runs a binary that has not been seen before. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <sysprof-capture.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define DEPTH 30

static volatile unsigned long flour;
static FILE *perf_map;

static long cpu_microseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* The bits of the path choose between two calls at each level. */
__attribute__((noipa)) static void descend(unsigned long path, int depth) {
    if (depth == 0) {
        for (int i = 0; i < 20000; i++) flour += i;
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
        flour += 1;
    } else {
        descend(path >> 1, depth - 1);
        flour *= 3;
    }
}

static void burn(long microseconds) {
    long end = cpu_microseconds(CLOCK_THREAD_CPUTIME_ID) + microseconds;
    while (cpu_microseconds(CLOCK_THREAD_CPUTIME_ID) < end) descend(random(), DEPTH);
}

static void *work(void *unused) {
    char name[16];
    snprintf(name, sizeof name, "job %ld", random());
    pthread_setname_np(pthread_self(), name);
    sysprof_collector_mark(SYSPROF_CAPTURE_CURRENT_TIME, 1000, "Churn", "thread", name);
    burn(500);
    return unused;
}

__attribute__((noipa)) static void count_down(void) {
    for (volatile int left = 20000; left; left--) {}
}

static void run_generated_code(void) {
    static long count;
    char *code = (char *)0x200000000000 + count++ * 2 * PAGE;
    code = mmap(code, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (void *)count_down, 128);
    __builtin___clear_cache(code, code + 128);
    fprintf(perf_map, "%lx 80 generated %ld\n", (long)code, count);
    fflush(perf_map);
    mprotect(code, PAGE, PROT_READ | PROT_EXEC);
    ((void (*)(void))code)();
    munmap(code, PAGE);
}

/* A copy of this program, with an ending of its own. */
static void make_binary(const char *path) {
    int from = open("/proc/self/exe", O_RDONLY);
    int to = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);
    while (sendfile(to, from, NULL, 1 << 20) > 0) {}
    dprintf(to, "%s", path);
    close(from);
    close(to);
}

static void run_process(long round) {
    char word[32];
    snprintf(word, sizeof word, "./churn-%ld", round);
    int is_fresh = round % 5 == 0;
    if (is_fresh) make_binary(word);
    if (fork() == 0) {
        execl(is_fresh ? word : "/proc/self/exe", word, "child", NULL);
        _exit(1);
    }
    wait(NULL);
    if (is_fresh) unlink(word);
}

int main(int argc, char **argv) {
    srandom(getpid());
    if (argc < 2 || strcmp(argv[1], "child") == 0) {
        burn(1000);
        return 0;
    }
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    perf_map = fopen(path, "w");
    time_t start = time(NULL);
    for (long round = 0; time(NULL) < start + atol(argv[1]); round++) {
        run_process(round);
        for (int i = 0; i < 2; i++) {
            pthread_t thread;
            pthread_create(&thread, NULL, work, NULL);
            pthread_join(thread, NULL);
        }
        for (int i = 0; i < 20; i++) {
            run_generated_code();
            sysprof_collector_mark_printf(SYSPROF_CAPTURE_CURRENT_TIME, 1000, "Churn", "step",
                                          "step %d of round %ld", i, round);
        }
        burn(1500);
        usleep(93000);
    }
    return unlink(path);
}
