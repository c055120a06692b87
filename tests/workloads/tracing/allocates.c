/* After a line of input, prints the microseconds of CPU time that a `malloc` and a `free` take. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PAIRS 40000

static void *volatile block;

int main(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
    clock_t start = clock();
    for (int pair = 0; pair < PAIRS; pair++)
        free(block = malloc(100));
    printf("each: %f\n", (clock() - start) * 1e6 / CLOCKS_PER_SEC / PAIRS);
}
