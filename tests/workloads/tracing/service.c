/* For each line of input, handles 100 requests, each of which leaks in every way there is. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))

static void *volatile sink;

KEPT void before_recording(void) { sink = malloc(5000); }
KEPT void leak_malloc(void) { sink = malloc(100); }
KEPT void leak_calloc(void) { sink = calloc(4, 50); }
KEPT void leak_realloc(void) { sink = NULL; sink = realloc(sink, 10); sink = realloc(sink, 3000); }
KEPT void leak_aligned(void) { sink = aligned_alloc(64, 640); }

KEPT void leak_posix(void)
{
    void *block;
    if (posix_memalign(&block, 128, 500) == 0)
        sink = block;
}

KEPT void tidy(void)
{
    void *block;
    free(sink = malloc(700));
    if (posix_memalign(&block, 128, 300) == 0)
        free(sink = block);
}

int main(void)
{
    before_recording();
    void *early = sink;
    puts("ready");
    fflush(stdout);
    while (getchar() == '\n') {
        free(early);
        early = NULL;
        for (int request = 0; request < 100; request++) {
            leak_malloc();
            leak_calloc();
            leak_realloc();
            leak_aligned();
            leak_posix();
            tidy();
        }
        puts("served");
        fflush(stdout);
    }
}
