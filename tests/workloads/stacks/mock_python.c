/* Exports what CPython does, and has a thread as 3.11 lays it out. Its one frame is its own caller,
 * and runs something that is no code object. */
#include <pthread.h>
#include <stdint.h>
#include <time.h>

const unsigned long Py_Version = VERSION;
uintptr_t _PyRuntime[8], PyCode_Type[8];
static uintptr_t interpreter[8], thread[64], frame[16], code[32];

void Py_GetVersion(void) {}

__attribute__((noinline)) void PyEval_EvalCode(void) {
    uintptr_t loop[3] = {0, (uintptr_t)frame, 0};
    thread[7] = (uintptr_t)loop;
    while (clock() < CLOCKS_PER_SEC / 2)
        for (volatile int turn = 0; turn < 100000; turn++) {}
    thread[7] = 0;
}

int main(void) {
    _PyRuntime[5] = (uintptr_t)interpreter;
    interpreter[2] = (uintptr_t)thread;
    thread[19] = (uintptr_t)pthread_self();
    frame[4] = (uintptr_t)code;
    frame[6] = (uintptr_t)frame;
    PyEval_EvalCode();
    return 0;
}
