// Threads that are stuck, beside threads that have nothing to do and wait in just the same calls.
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

enum { WAITERS = 4, ROUNDS = 2, WORK_MICROS = 150000, PAUSE_MICROS = 100000 };

static pthread_t start(const char *name, void *(*work)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_setname_np(thread, name);
    return thread;
}

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;

KEPT static void *read_ledger(void *unused) {
    pthread_mutex_lock(&ledger);
    pthread_mutex_unlock(&ledger);
    return unused;
}

KEPT static void *audit_ledger(void *unused) {
    pthread_t readers[WAITERS];
    pthread_mutex_lock(&ledger);
    for (int index = 0; index < WAITERS; index++) readers[index] = start("reader", read_ledger);
    usleep(ROUNDS * WORK_MICROS);
    pthread_mutex_unlock(&ledger);
    for (int index = 0; index < WAITERS; index++) pthread_join(readers[index], NULL);
    return unused;
}

static pthread_mutex_t desk = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t asked = PTHREAD_COND_INITIALIZER, answered = PTHREAD_COND_INITIALIZER;
static int has_job;

KEPT static void await_job(void) {
    pthread_mutex_lock(&desk);
    while (!has_job) pthread_cond_wait(&asked, &desk);
    pthread_mutex_unlock(&desk);
}

KEPT static void *do_jobs(void *unused) {
    for (;;) {
        await_job();
        usleep(WORK_MICROS);
        pthread_mutex_lock(&desk);
        has_job = 0;
        pthread_mutex_unlock(&desk);
        pthread_cond_signal(&answered);
    }
    return unused;
}

KEPT static void await_result(void) {
    pthread_mutex_lock(&desk);
    has_job = 1;
    pthread_cond_signal(&asked);
    while (has_job) pthread_cond_wait(&answered, &desk);
    pthread_mutex_unlock(&desk);
}

static int line[2];

static int receive(int socket) {
    char byte;
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    return poll(&watched, 1, -1) == 1 && read(socket, &byte, 1) == 1;
}

KEPT static int await_request(void) { return receive(line[1]) == 1; }

KEPT static int await_reply(void) { return write(line[0], "?", 1) == 1 && receive(line[0]); }

KEPT static void *serve(void *unused) {
    while (await_request() && !usleep(WORK_MICROS) && write(line[1], "!", 1) == 1) {}
    return unused;
}

KEPT static void *ask_around(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        usleep(PAUSE_MICROS);
        await_result();
        await_reply();
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, line)) return 2;
    start("pool", do_jobs);
    start("server", serve);
    int is_queue = !strcmp(argv[1], "queue");
    return pthread_join(is_queue ? start("auditor", audit_ledger) : start("client", ask_around), NULL);
}
