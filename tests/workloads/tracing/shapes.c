/* Calls of every shape that confuses a tracer. The first argument chooses which are made. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile long sink;

static void nap(long milliseconds)
{
    struct timespec length = { 0, milliseconds * 1000000 };
    nanosleep(&length, NULL);
}

KEPT void leaf(void) { sink++; }
KEPT void never_called(void) { sink--; }

KEPT long recurse(int depth)
{
    long below = depth > 1 ? recurse(depth - 1) : 0;
    sink++;
    return below + 1;
}

KEPT void tail_callee(void) { nap(20); sink++; }
KEPT void tail_caller(void) { sink++; tail_callee(); }
KEPT void tail_importer(void) { sink++; usleep(20000); }
KEPT void tail_pointer(void (*callee)(void)) { sink++; callee(); }

KEPT int is_odd(int number);
KEPT int is_even(int number) { return number == 0 ? 1 : is_odd(number - 1); }
KEPT int is_odd(int number) { return number == 0 ? 0 : is_even(number - 1); }

KEPT long choose(int which, long value)
{
    switch (which) {
    case 0: return value * 3;
    case 1: return value + sink;
    case 2: return value ^ 77;
    case 3: return sink = value;
    case 4: return value / 7;
    case 5: return -value;
    default: return 0;
    }
}

__attribute__((cold, noipa)) void complain(void) { sink--; }

KEPT int with_cold_part(int is_rare)
{
    if (is_rare) {
        complain();
        return sink + 2;
    }
    return 1;
}

static jmp_buf way_out;
KEPT void jump_out(int does_jump) { if (does_jump) longjmp(way_out, 1); }
KEPT void end_program(void) { puts("done"); exit(0); }

static inline void always_inlined(void) { sink += 5; sink *= 3; }
KEPT void holds_inlined(void) { always_inlined(); }

/* Its first instruction is the head of a loop. */
void count_down(long turns);
/* It keeps a constant among its instructions, which reads as four of `ret`. */
long with_data(void);
/* The same, where only a sweep could say what is code. */
long with_data_and_call(void);
__asm__(".text\n"
        ".type count_down, @function\n"
        "count_down: dec %rdi; jnz count_down; ret\n"
        ".size count_down, . - count_down\n"
        ".type with_data, @function\n"
        "with_data: mov 1f(%rip), %eax; ret\n"
        "1: .long 0xc3c3c3c3\n"
        ".size with_data, . - with_data\n"
        ".type with_data_and_call, @function\n"
        "with_data_and_call: push %rax; call leaf; pop %rax; mov 1f(%rip), %eax; ret\n"
        "1: .long 0xc3c3c3c3\n"
        ".size with_data_and_call, . - with_data_and_call\n");

static void *call_leaf(void *count)
{
    for (long done = 0; done < (long)count; done++)
        leaf();
    return NULL;
}

static ucontext_t contexts[3];
KEPT void yield(int from, int to) { swapcontext(&contexts[from], &contexts[to]); sink++; }

static void coroutine(int own)
{
    for (int turn = 0; turn < 50; turn++)
        yield(own, (own + 1) % 3);
}

static void coroutines(void)
{
    for (int own = 1; own < 3; own++) {
        getcontext(&contexts[own]);
        contexts[own].uc_stack = (stack_t){ .ss_sp = malloc(65536), .ss_size = 65536 };
        makecontext(&contexts[own], (void (*)(void))coroutine, 1, own);
    }
    coroutine(0);
}

KEPT pid_t split(void) { pid_t child = fork(); sink++; return child; }

static void children(void)
{
    for (int made = 0; made < 5; made++) {
        int status = 1;
        if (split() == 0) {
            call_leaf((void *)10);
            _exit(0);
        }
        if (wait(&status) < 0 || status != 0)
            abort();
    }
}

static void everything(void)
{
    pthread_t threads[4];
    for (int index = 0; index < 4; index++)
        pthread_create(&threads[index], NULL, call_leaf, (void *)500);
    for (int index = 0; index < 4; index++)
        pthread_join(threads[index], NULL);
    tail_caller();
    tail_callee();
    tail_importer();
    tail_pointer(leaf);
    if (recurse(200) != 200 || !is_even(100) || with_data() != 0xc3c3c3c3)
        abort();
    for (volatile int turn = 0; turn < 70; turn++) {
        choose(turn % 7, turn);
        with_cold_part(turn % 2);
        count_down(3);
        holds_inlined();
        if (!setjmp(way_out))
            jump_out(turn % 10 == 0);
    }
    coroutines();
    children();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;

/* It begins once `save` waits, which glibc marks with a 2, however busy the machine is. */
KEPT void compact(void)
{
    while (*(volatile int *)&lock != 2)
        nap(1);
    nap(150);
    sink++;
}

static void *hold_lock(void *unused)
{
    pthread_setname_np(pthread_self(), "compactor");
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&locked);
    compact();
    pthread_mutex_unlock(&lock);
    return unused;
}

KEPT void save(void) { pthread_mutex_lock(&lock); pthread_mutex_unlock(&lock); sink++; }

KEPT void save_during_compaction(void)
{
    pthread_t holder;
    pthread_barrier_init(&locked, NULL, 2);
    pthread_create(&holder, NULL, hold_lock, NULL);
    pthread_barrier_wait(&locked);
    save();
    pthread_join(holder, NULL);
}

/* For each line of input, calls `leaf` that many times. */
static void serve(void)
{
    puts("ready");
    for (long count; fflush(stdout), scanf("%ld", &count) == 1;) {
        call_leaf((void *)count);
        printf("served %ld\n", count);
    }
}

int main(int count, char **words)
{
    if (strcmp(words[1], "everything") == 0) {
        everything();
    } else if (strcmp(words[1], "saves") == 0) {
        for (int turn = 0; turn < 20; turn++)
            turn == 12 ? save_during_compaction() : save();
    } else if (strcmp(words[1], "serve") == 0) {
        serve();
    } else {
        call_leaf((void *)atol(words[1]));
        recurse(count);
    }
    end_program();
}
