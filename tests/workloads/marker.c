/* Speaks to a profiler through Sysprof's control descriptor.
 *
 *   marker frames    30 frames, of which every tenth runs slow_frame for 50 ms
 *   marker threads   300 threads with a mark each, and 40,000 marks that wrap the main thread's ring
 *   marker outlive   a mark, then more from new threads once the file "go" exists
 *   marker reuse     closes what it inherited, opens 900 sockets, and sends a mark
 *   marker garbage   a mark, then nonsense on the descriptor and in a ring, then another mark
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sysprof-capture.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long flour;

static inline __attribute__((always_inline)) void burn(long milliseconds) {
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (int i = 0; i < 200000; i++) flour = flour * 31 + i;
}

__attribute__((noipa)) static void slow_frame(void) { burn(50); }
__attribute__((noipa)) static void between_frames(void) { burn(5); }

static void *mark(void *name) {
    sysprof_collector_mark(SYSPROF_CAPTURE_CURRENT_TIME, 1000, "Marker", name, "<b>&");
    return NULL;
}

static void mark_in_thread(char *name) {
    pthread_t thread;
    pthread_create(&thread, NULL, mark, name);
    pthread_join(thread, NULL);
}

static void frames(void) {
    for (int i = 1; i <= 30; i++) {
        int64_t start = SYSPROF_CAPTURE_CURRENT_TIME, duration = 100;
        if (i % 10 == 0) {
            slow_frame();
            duration = SYSPROF_CAPTURE_CURRENT_TIME - start;
        }
        sysprof_collector_mark_printf(start, duration, "Marker", "frame", "number %d", i);
        between_frames();
    }
}

static void threads(void) {
    for (int i = 0; i < 300; i++) mark_in_thread("thread");
    for (int i = 0; i < 40000; i++) {
        mark("burst");
        if (i % 500 == 0) usleep(10000);
    }
}

static void outlive(void) {
    mark("before");
    puts("marked");
    fflush(stdout);
    while (access("go", F_OK)) usleep(10000);
    for (int i = 0; i < 100000; i++) mark("after");
    mark_in_thread("after");
    fclose(fopen("survived", "w"));
}

static void reuse(void) {
    closefrom(3);
    int ends[2];
    for (int i = 0; i < 450; i++) socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    const char *variables[] = {"SYSPROF_CONTROL_FD", "SYSPROF_TRACE_FD", "GJS_TRACE_FD"};
    for (int i = 0; i < 3; i++)
        if (fcntl(atoi(getenv(variables[i])), F_GETFD) != -1) exit(1);
    mark("after");
}

static int request_ring(int control) {
    char byte, space[CMSG_SPACE(sizeof(int))];
    struct iovec data = {&byte, 1};
    struct msghdr reply = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = space, .msg_controllen = sizeof space};
    if (write(control, "CreaCreat", 9) < 0 || write(control, "Ring", 5) < 0) exit(1);
    if (recvmsg(control, &reply, 0) != 1 || !CMSG_FIRSTHDR(&reply)) exit(1);
    return *(int *)CMSG_DATA(CMSG_FIRSTHDR(&reply));
}

static void garbage(void) {
    mark("before");
    int control = atoi(getenv("SYSPROF_CONTROL_FD"));
    long page = sysconf(_SC_PAGESIZE);
    for (int round = 0; round < 20; round++) {
        int ring = request_ring(control);
        if (ftruncate(ring, 0) == 0) exit(1);
        uint32_t *words = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0);
        for (long i = page / 4; i < page / 2; i++) words[i] = rand() & (i % 2 ? ~0 : 0xf00f8);
        words[1] = round % 2 ? rand() : page;
    }
    mark_in_thread("after");
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    if (!strcmp(argv[1], "frames")) frames();
    if (!strcmp(argv[1], "threads")) threads();
    if (!strcmp(argv[1], "outlive")) outlive();
    if (!strcmp(argv[1], "garbage")) garbage();
    if (!strcmp(argv[1], "reuse")) reuse();
    return 0;
}
