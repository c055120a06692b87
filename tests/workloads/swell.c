/* swell HELD SPIKE: holds HELD MiB in RAM for a short while, during which SPIKE MiB more come and
   go. Prints its pid and its peak in bytes, as the kernel counts it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void *resident(size_t bytes) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    size_t held = (size_t)atoi(argv[1]) << 20, spike = (size_t)atoi(argv[2]) << 20;
    resident(held);
    if (spike) munmap(resident(spike), spike);
    usleep(500000);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%d %ld\n", getpid(), usage.ru_maxrss * 1024);
    return 0;
}
