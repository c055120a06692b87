// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Reports each hit of a probe in a program, with the registers and, if asked, the stack.
 *
 * It keeps no state for a call, and changes nothing in the program: the client pairs entries with
 * exits. Hits have a ring of their own, in which a copy of the stack never takes the room of a
 * later hit, so that counts stay exact under load. */

#include "kernel.h"
#include "namespace.h"

#define RING_SIZE (32 << 20)
/* With this much in the ring, the collector is woken. */
#define WAKING_SIZE (1 << 20)
#define PIECE 512
#define SMALLEST_COPY 1024
#define LARGEST_COPY 65536
/* For a stack whose end is not known, such as a coroutine's. */
#define BLIND_COPY 16384

/* A cookie is the site's tag, then 16 bits of the probe's number, then these. */
#define WORD_SHIFT 48
#define COPIES_STACK (1ull << 56)
enum word { NO_WORD, GO_STACK_END, KEEP_ARGUMENT, KEPT_ARGUMENT };

struct hit {
    u64 time;
    u64 cookie;
    u64 word;
    /* How long the thread has waited for a CPU in all its life, or 0. */
    u64 delay;
    u32 pid;
    u32 tid;
    u32 cpu;
    /* The copy starts at the stack pointer, rounded down to a piece. */
    u32 stack_size;
    /* In the order of perf's numbers. */
    u64 registers[18];
    u8 stack[];
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} hits SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, u64);
} lost_hits SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, u64);
    __type(value, u64);
} kept_arguments SEC(".maps");

static __always_inline u64 read_word(struct pt_regs *registers, enum word kind)
{
    u64 thread = bpf_get_current_pid_tgid();
    u64 address = 0;
    if (kind == GO_STACK_END) {
        address = registers->r14 + 8;
    } else if (kind == KEEP_ARGUMENT) {
        u64 argument = registers->di;
        bpf_map_update_elem(&kept_arguments, &thread, &argument, BPF_ANY);
    } else if (kind == KEPT_ARGUMENT) {
        u64 *kept = bpf_map_lookup_elem(&kept_arguments, &thread);
        address = kept ? *kept : 0;
    }
    u64 word = 0;
    if (address)
        bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

/* How much of the stack is in use above `start`, or 0 if that is unknown or too much. The first
 * thread's frames end at its arguments, and another's below its thread pointer. */
static __always_inline u64 stack_in_use(u64 start, u64 go_stack_end)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u64 ends[] = { go_stack_end, task->mm->start_stack, task->thread.fsbase };
    for (int index = 0; index < 3; index++) {
        u64 size = ends[index] - start;
        if (size > 0 && size <= LARGEST_COPY)
            return (size + PIECE - 1) & -PIECE;
    }
    return 0;
}

struct copy {
    u64 start;
    u64 size;
    bool is_blind;
};

/* Returns how much it copied. A page that was never touched cannot be read, and stays zero. */
static __always_inline u32 copy_stack(u8 *to, struct copy copy, const u32 capacity)
{
    u64 size = copy.size;
    asm volatile("" : "+r"(size));
    if (size > capacity)
        size = capacity;
    if (bpf_probe_read_user(to, size, (void *)copy.start) == 0)
        return size;
    for (u32 done = 0; done < capacity && done < copy.size; done += PIECE) {
        if (bpf_probe_read_user(to + done, PIECE, (void *)copy.start + done) && copy.is_blind)
            return done;
    }
    return size;
}

/* The verifier needs the size of a reservation as a constant. */
static __always_inline struct hit *reserve(struct copy copy, const u32 capacity)
{
    struct hit *hit = bpf_ringbuf_reserve(&hits, sizeof *hit + capacity, 0);
    if (hit)
        hit->stack_size = capacity ? copy_stack(hit->stack, copy, capacity) : 0;
    return hit;
}

static __always_inline struct hit *reserve_with_stack(struct copy copy)
{
    if (copy.size <= SMALLEST_COPY)
        return reserve(copy, SMALLEST_COPY);
    if (copy.size <= 4096)
        return reserve(copy, 4096);
    if (copy.size <= BLIND_COPY)
        return reserve(copy, BLIND_COPY);
    return reserve(copy, LARGEST_COPY);
}

SEC("uprobe")
int report_hit(struct pt_regs *registers)
{
    u64 cookie = bpf_get_attach_cookie(registers);
    enum word kind = (u8)(cookie >> WORD_SHIFT);
    u64 word = read_word(registers, kind);
    u64 waiting = bpf_ringbuf_query(&hits, BPF_RB_AVAIL_DATA);

    struct hit *hit;
    struct copy copy = { .start = registers->sp & -PIECE };
    if (cookie & COPIES_STACK && waiting < RING_SIZE / 4 * 3) {
        copy.size = stack_in_use(copy.start, kind == GO_STACK_END ? word : 0);
        copy.is_blind = copy.size == 0;
        if (copy.is_blind)
            copy.size = BLIND_COPY;
        if (waiting > RING_SIZE / 2 && copy.size > SMALLEST_COPY)
            copy.size = SMALLEST_COPY;
        hit = reserve_with_stack(copy);
    } else {
        hit = reserve(copy, 0);
    }
    if (!hit) {
        u32 first = 0;
        u64 *lost = bpf_map_lookup_elem(&lost_hits, &first);
        if (lost)
            __sync_fetch_and_add(lost, 1);
        return 0;
    }

    /* A call begins once the copy is made. */
    hit->time = bpf_ktime_get_ns();
    hit->cookie = cookie;
    hit->word = word;
    struct task_struct *task = bpf_get_current_task_btf();
    hit->delay = bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
    hit->pid = current_pid();
    hit->tid = current_tid();
    hit->cpu = bpf_get_smp_processor_id();
    u64 *to = hit->registers;
    to[0] = registers->ax;
    to[1] = registers->bx;
    to[2] = registers->cx;
    to[3] = registers->dx;
    to[4] = registers->si;
    to[5] = registers->di;
    to[6] = registers->bp;
    to[7] = registers->sp;
    to[8] = registers->ip;
    to[9] = registers->flags;
    to[10] = registers->r8;
    to[11] = registers->r9;
    to[12] = registers->r10;
    to[13] = registers->r11;
    to[14] = registers->r12;
    to[15] = registers->r13;
    to[16] = registers->r14;
    to[17] = registers->r15;
    bpf_ringbuf_submit(hit, waiting > WAKING_SIZE ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}
