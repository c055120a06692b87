// getppid FAST SLOW: five times over, makes FAST calls at once, then SLOW calls with pauses.
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

KEPT static void burst(int calls) {
    while (calls-- > 0) getppid();
}

KEPT static void trickle(int calls) {
    while (calls-- > 0) {
        getppid();
        usleep(500);
    }
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    for (int round = 0; round < 5; round++) {
        burst(atoi(argv[1]));
        trickle(atoi(argv[2]));
    }
    return 0;
}
