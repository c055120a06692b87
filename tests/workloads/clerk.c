// Makes known numbers of system calls. Its argument says which.

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static char page[4096] = "what the files hold";

static void repeat(long number, int times) {
    while (times-- > 0) syscall(number, -1, 0, 0);
}

static void *ask_for_parent(void *unused) {
    repeat(SYS_getppid, 25000);
    return unused;
}

__attribute__((noinline)) static void take_a_nap(void) {
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000000}, NULL);
    asm volatile("");
}

static void count(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, ask_for_parent, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    repeat(SYS_fchdir, 300);
    take_a_nap();

    // A grandchild whose parent is gone before its first call.
    int done[2];
    assert(pipe(done) == 0);
    if (fork() == 0) {
        if (syscall(SYS_fork) == 0) {
            for (volatile int i = 0; i < 10000000; i++) {}
            repeat(SYS_getpgrp, 700);
        }
        _exit(0);
    }
    close(done[1]);
    assert(read(done[0], page, 1) == 0);
}

static void put(int file, int size) { assert(write(file, page, size) == size); }

static void get(int file, int size) { assert(read(file, page + 2048, size) == size); }

static void use_files(void) {
    int file = creat("ledger", 0600);
    for (int i = 0; i < 100; i++) put(file, 1000);
    assert(fsync(file) == 0);
    close(file);

    // The same number means one file after another.
    assert(creat("draft", 0600) == file);
    put(file, 1);
    assert(rename("draft", "letter") == 0);
    put(file, 20);
    assert(dup2(creat("odd \x1b[31m<b>\xff", 0600), file) == file);
    put(file, 300);

    assert(symlink("ledger", "link") == 0);
    int ledger = open("./link", O_RDONLY);
    for (int i = 0; i < 10; i++) get(ledger, 64);
    assert(copy_file_range(ledger, NULL, creat("copy", 0600), NULL, 5000, 0) == 5000);

    assert(mkdir("shelf", 0700) == 0);
    int shelf = open("shelf", O_PATH);
    for (int i = 0; i < 300; i++) assert(openat(shelf, "lost.conf", O_RDONLY) < 0);
    for (int i = 0; i < 200; i++) close(open("copy", O_RDONLY));
}

static void talk(int family, void *address, socklen_t size) {
    int server = socket(family, SOCK_STREAM, 0), client = socket(family, SOCK_STREAM, 0);
    assert(bind(server, address, size) == 0 && listen(server, 1) == 0);
    assert(getsockname(server, address, &(socklen_t){size}) == 0);
    assert(connect(client, address, size) == 0);
    struct iovec part = {page, 25};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    assert(sendmmsg(client, (struct mmsghdr[]){{message}, {message}}, 2, 0) == 2);
    assert(recv(accept(server, NULL, NULL), page + 2048, 50, MSG_WAITALL) == 50);
}

static void use_sockets_and_pipes(void) {
    struct sockaddr_in loopback = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    talk(AF_INET, &loopback, sizeof loopback);
    talk(AF_UNIX, &(struct sockaddr_un){AF_UNIX, "counter"}, sizeof(struct sockaddr_un));
    int ends[2];
    struct stat status;
    assert(pipe(ends) == 0 && fstat(ends[0], &status) == 0);
    put(ends[1], 7);
    get(ends[0], 7);
    printf("%d %lu\n", ntohs(loopback.sin_port), status.st_ino);
}

// More distinct files than the kernel has rows for at once.
static void search(void) {
    for (int i = 0; i < 70000; i++) {
        char path[32];
        snprintf(path, sizeof path, "/none/%d", i);
        syscall(SYS_statfs, path, page);
    }
}

// Writes for each byte of its input, to a file that it opened at its start.
static void serve(void) {
    int journal = creat("journal", 0600);
    for (int round = 1; printf("round %d\n", round) && !fflush(stdout); round++) {
        get(STDIN_FILENO, 1);
        for (int i = 0; i < 500; i++) assert(pwrite(journal, page, 10, 0) == 10);
    }
}

__attribute__((noinline)) static void save_store(void) {
    int store = open("store.db", O_RDWR);
    fcntl(store, F_SETPIPE_SZ, sizeof page);
    for (int i = 0; i < 5; i++) put(store, sizeof page);
}

static void read_in_small_pieces(void) {
    int file = open("/proc/self/exe", O_RDONLY);
    for (int left = atoi(getenv("READS")); left > 0; left -= 100) {
        for (int piece = 0; piece < 100; piece++) assert(pread(file, page, 64, 64 * piece) == 64);
    }
}

int main(int argc, char **argv) {
    assert(argc == 2);
    if (!strcmp(argv[1], "count")) count();
    if (!strcmp(argv[1], "files")) use_files(), use_sockets_and_pipes();
    if (!strcmp(argv[1], "search")) search();
    if (!strcmp(argv[1], "serve")) serve();
    if (!strcmp(argv[1], "save")) save_store();
    if (!strcmp(argv[1], "reads")) read_in_small_pieces();
    return 0;
}
