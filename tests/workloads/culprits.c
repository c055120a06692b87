/* Programs that are slow for one planted reason, each with a busy bystander beside it.
 *
 *   culprits start     starts up beside idle workers, and waits for one that runs load_settings
 *   culprits mutex     four threads queue on a mutex that sleep_with_lock holds
 *   culprits relay     a word passes from sleep_at_source through every kind of channel
 *   culprits frame     a frame, between other work, waits for decode_picture
 *   culprits request   own_work is followed by brief requests to threads that are already awake,
 *                      and prints the milliseconds that the first one took
 *   culprits crowded   crowded_work shares its CPU with a thread called hog
 *   culprits flood     trades words with answer_slowly, too often for each wait to be stored
 *   culprits step MS   a step of a build, without a bystander
 *   culprits stand-by  only the bystander
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <sysprof-capture.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa)) static

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void burn(long microseconds) {
    int64_t end = SYSPROF_CAPTURE_CURRENT_TIME + microseconds * 1000;
    while (SYSPROF_CAPTURE_CURRENT_TIME < end)
        for (int i = 0; i < 500; i++) sink = sink * 31 + i;
}

static inline __attribute__((always_inline)) void nap(long milliseconds) {
    usleep(milliseconds * 1000);
    sink++;
}

static pthread_t spawn(const char *name, void *(*run)(void *), void *data) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, data);
    pthread_setname_np(thread, name);
    return thread;
}

static void put(int fd) {
    uint64_t word = 1;
    if (write(fd, &word, sizeof word) < 0) exit(1);
}

static void take(int fd) {
    uint64_t word;
    if (read(fd, &word, sizeof word) < 0) exit(1);
}

static void poll_and_take(int fd) {
    poll(&(struct pollfd){fd, POLLIN}, 1, -1);
    take(fd);
}

NAMED void *stand_by(void *unused) {
    for (;;) {
        burn(3000);
        nap(1);
    }
}

static sem_t jobs;
static int done;

NAMED void load_settings(void) { nap(1000); }

NAMED void decode_picture(void) { burn(600000); }

static void (*job)(void);

NAMED void *work_in_pool(void *unused) {
    for (;;) {
        sem_wait(&jobs);
        job();
        put(done);
    }
}

static void start_pool(void) {
    done = eventfd(0, 0);
    for (int i = 0; i < 8; i++) spawn("pool", work_in_pool, NULL);
}

NAMED void run_in_pool(void (*function)(void)) {
    job = function;
    sem_post(&jobs);
    poll_and_take(done);
}

static void frame(void) {
    start_pool();
    sysprof_collector_mark(SYSPROF_CAPTURE_CURRENT_TIME, 0, "Culprits", "ready", "");
    nap(200);
    int64_t start = SYSPROF_CAPTURE_CURRENT_TIME;
    run_in_pool(decode_picture);
    sysprof_collector_mark(start, SYSPROF_CAPTURE_CURRENT_TIME - start, "Culprits", "frame", "");
    nap(200);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t held;

NAMED void *sleep_with_lock(void *unused) {
    pthread_mutex_lock(&lock);
    sem_post(&held);
    nap(1000);
    pthread_mutex_unlock(&lock);
    return NULL;
}

NAMED void *queue_for_lock(void *unused) {
    pthread_mutex_lock(&lock);
    burn(3000);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void mutex(void) {
    pthread_t waiters[4];
    spawn("holder", sleep_with_lock, NULL);
    sem_wait(&held);
    for (int i = 0; i < 4; i++) waiters[i] = spawn("waiter", queue_for_lock, NULL);
    for (int i = 0; i < 4; i++) pthread_join(waiters[i], NULL);
}

NAMED void sleep_at_source(void) { nap(1000); }

static void connect_by_tcp(int ends[2]) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size) || connect(ends[1], (void *)&address, size))
        exit(1);
    ends[0] = accept(listener, NULL, NULL);
}

/* Each process is named after the channel that it listens on. The last one only exits, and takes
 * its idle threads with it. */
static void relay(void) {
    const char *names[] = {"source", "by-pipe", "by-unix", "by-eventfd", "by-tcp"};
    int channels[4][2];
    if (pipe(channels[0]) || socketpair(AF_UNIX, SOCK_STREAM, 0, channels[1])) exit(1);
    channels[2][0] = channels[2][1] = eventfd(0, 0);
    connect_by_tcp(channels[3]);
    pid_t last = 0;
    for (int i = 0; i < 5; i++) {
        if ((last = fork())) continue;
        prctl(PR_SET_NAME, names[i]);
        if (i == 4) start_pool();
        if (i == 0) sleep_at_source();
        else take(channels[i - 1][0]);
        if (i < 4) put(channels[i][1]);
        _exit(0);
    }
    waitpid(last, NULL, 0);
}

static atomic_int is_asked;

/* Nothing wakes these for a request: one never sleeps, and the other looks on a timer. */
NAMED void *serve_busily(void *unused) {
    for (;;) {
        burn(1000);
        if (atomic_compare_exchange_strong(&is_asked, &(int){1}, 0)) put(done);
    }
}

NAMED void *serve_on_ticks(void *unused) {
    for (;;) {
        nap(10);
        if (atomic_compare_exchange_strong(&is_asked, &(int){2}, 0)) put(done);
    }
}

NAMED void own_work(void) { burn(1000000); }

NAMED void own_sleep(void) { nap(600); }

static void request(void) {
    done = eventfd(0, 0);
    spawn("server", serve_busily, NULL);
    spawn("ticker", serve_on_ticks, NULL);
    own_work();
    int64_t asked = SYSPROF_CAPTURE_CURRENT_TIME;
    is_asked = 1;
    take(done);
    printf("%ld\n", (SYSPROF_CAPTURE_CURRENT_TIME - asked) / 1000000);
    own_sleep();
    is_asked = 2;
    poll_and_take(done);
}

NAMED void *hog(void *unused) {
    for (;;) burn(1000);
}

NAMED void crowded_work(void) { burn(600000); }

static void stay_on_this_cpu(void) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    sched_setaffinity(0, sizeof set, &set);
}

static int questions[2], answers[2];

NAMED void *answer_slowly(void *unused) {
    for (;;) {
        take(questions[0]);
        burn(10);
        put(answers[1]);
    }
}

static void flood(void) {
    if (pipe(questions) || pipe(answers)) exit(1);
    stay_on_this_cpu();
    spawn("answerer", answer_slowly, NULL);
    for (int i = 0; i < 30000; i++) {
        put(questions[1]);
        take(answers[0]);
    }
}

NAMED void build_step(long milliseconds) {
    burn(milliseconds * 500);
    nap(milliseconds / 2);
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "step") && argc > 2) {
        build_step(atol(argv[2]));
        return 0;
    }
    if (!strcmp(way, "stand-by")) stand_by(NULL);
    sem_init(&jobs, 0, 0);
    sem_init(&held, 0, 0);
    /* Other tests on the machine then disturb it less. */
    if (nice(-15) == -1) return 1;
    spawn("bystander", stand_by, NULL);
    if (!strcmp(way, "start")) {
        start_pool();
        run_in_pool(load_settings);
    } else if (!strcmp(way, "mutex")) {
        mutex();
    } else if (!strcmp(way, "relay")) {
        relay();
    } else if (!strcmp(way, "frame")) {
        frame();
    } else if (!strcmp(way, "request")) {
        request();
    } else if (!strcmp(way, "crowded")) {
        stay_on_this_cpu();
        spawn("hog", hog, NULL);
        crowded_work();
    } else if (!strcmp(way, "flood")) {
        flood();
    } else {
        return 2;
    }
    return 0;
}
