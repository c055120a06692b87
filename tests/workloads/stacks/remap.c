/* remap COUNT: runs code at COUNT new addresses, and unmaps each at once. Every other piece is
 * generated and listed in a perf map, and the rest are this file's own code. At the end it prints
 * its parent's peak memory. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096L

extern char __executable_start[];

__attribute__((noipa, aligned(PAGE))) static void count_down(void) {
    for (volatile int left = 30000; left; left--) {}
}

int main(int argc, char **argv) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    int self = open("/proc/self/exe", O_RDONLY);
    long count = argc > 1 ? atol(argv[1]) : 0;
    for (long i = 0; i < count; i++) {
        char *code = (char *)0x200000000000 + i * 2 * PAGE;
        if (i % 2) {
            long offset = (char *)count_down - __executable_start;
            code = mmap(code, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, offset);
        } else {
            code = mmap(code, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(code, (void *)count_down, 128);
            __builtin___clear_cache(code, code + 128);
            fprintf(map, "%lx 80 generated\n", (long)code);
            fflush(map);
            mprotect(code, PAGE, PROT_READ | PROT_EXEC);
        }
        ((void (*)(void))code)();
        munmap(code, PAGE);
    }
    unlink(path);
    snprintf(path, sizeof path, "/proc/%d/status", getppid());
    return execlp("grep", "grep", "VmHWM", path, NULL);
}
