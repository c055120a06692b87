// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Counts and times system calls.
 *
 * Calls that are alike are summed into a row, and a slow call gets a row of its own. The rows lie
 * in two logs that the collector has mapped: it reads one while the other fills. A row belongs to
 * one thread, so adding to it takes neither a lock nor a helper. `src/syscalls/` mirrors the
 * structures. */
#include "kernel.h"

#include "file_names.h"
#include "slow_syscall.h"
#include "syscall_threads.h"

#include <bpf/bpf_tracing.h>

/* Calls of 32-bit programs are numbered from NUMBERS on. */
#define NUMBERS 1024
#define ROWS_IN_LOG 65536
#define HINTS 16384
#define DESCRIPTOR_TABLES 256
#define MAX_ERRNO 4095
#define TS_COMPAT 2
/* Of `struct mmsghdr`, whose `msg_len` is in its last word. */
#define WORDS_IN_MESSAGE 8

/* A call that takes this many nanoseconds is slow. */
#define SLOW 100000
/* Slow calls that get their own row in one log, for each power of ten in their length. With a
 * file they cover all of one thread's time, so that its waits can be named. */
#define SLOW_CALLS_WITH_FILE 1000
#define OTHER_SLOW_CALLS 200
#define SLOW_CALLS_WITH_STACK 100

enum {
    MOVES_BYTES = 1 << 0,
    MOVES_MESSAGES = 1 << 1,
    OPENS = 1 << 2,
    EXECUTES = 1 << 3,
    /* A descriptor of the process may have another name afterwards. */
    CHANGES_NAMES = 1 << 4,
    /* Its socket has an address only afterwards. */
    CONNECTS = 1 << 5,
    NEVER_RETURNS = 1 << 6,
    NEVER_FAILS = 1 << 7,
    /* The thread may have another table of descriptors afterwards. */
    UNSHARES = 1 << 8,
};

/* What a system call does with files. Arguments count from 1, and 0 is none. */
struct call_role {
    u8 descriptor;
    u8 second_descriptor;
    u8 path;
    u32 flags;
};

struct shared {
    /* Its lowest bit says which log is filling. */
    u64 turn;
    u64 is_on;
    struct counted target;
    /* Beyond ROWS_IN_LOG, it counts the calls that found no room. */
    u64 rows_taken[2];
    u64 slow_calls[6];
    /* When a name may last have changed, by a hash of the descriptor table's address. */
    u64 names_changed[DESCRIPTOR_TABLES];
    struct call_role roles[2 * NUMBERS];
    u64 slowest[2 * NUMBERS];
    /* The row that a hash was last given. */
    u16 hints[HINTS];
};

enum {
    ROW_SINGLE = 1 << 0,
    ROW_UNFINISHED = 1 << 1,
    /* The same calls again, for the file that they copied to. */
    ROW_SECOND_FILE = 1 << 2,
};

struct row {
    /* The turn, then the tid. */
    u64 owner;
    /* From the lowest bits: number and errno in 16 each; flags, bucket and programs in 8. */
    u64 kind;
    u64 name;
    u64 pid;
    u64 first_start, last_end;
    u64 count, total, min, max;
    u64 bytes;
    /* Rows of different threads share no cache line. */
    u64 padding[5];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct shared);
} shared SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 2 * ROWS_IN_LOG);
    __type(key, u32);
    __type(value, struct row);
} rows SEC(".maps");

/* syscall_stack.bpf.c, if it is loaded. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, u32);
} stack_sender SEC(".maps");

static __always_inline void read_arguments(u64 *arguments, struct pt_regs *from, bool is_32_bit)
{
    arguments[0] = from->di;
    arguments[1] = from->si;
    arguments[2] = from->dx;
    /* The verifier refuses one load that may be of either register. */
    barrier();
    if (is_32_bit) {
        arguments[0] = (u32)from->bx;
        arguments[1] = (u32)from->cx;
        arguments[2] = (u32)from->dx;
    }
}

static __always_inline u64 argument(const struct caller *thread, u64 position)
{
    return thread->arguments[WITHIN(position, 4)];
}

static __always_inline struct shared *shared_state(void)
{
    u32 zero = 0;

    return bpf_map_lookup_elem(&shared, &zero);
}

static __always_inline u64 *names_changed(struct shared *state, const struct caller *thread)
{
    return &state->names_changed[WITHIN(thread->descriptor_table, DESCRIPTOR_TABLES)];
}

/* Remembers the last few, since finding a name takes several times as long as a quick call. */
static __always_inline u64 name_descriptor(struct caller *thread, u32 descriptor, u64 changed)
{
    struct known_descriptor *known = &thread->known[descriptor & (KNOWN_DESCRIPTORS - 1)];

    if (known->descriptor != descriptor || known->since <= changed || !known->name) {
        known->descriptor = descriptor;
        known->since = bpf_ktime_get_ns();
        known->name = name_file(BUFFER_OF_ENTRY, descriptor, 0);
    }
    return known->name;
}

/* There are four for each power of two. */
static __always_inline u64 bucket_of(u64 duration)
{
    u64 exponent = 0;

#pragma unroll
    for (int shift = 32; shift > 0; shift /= 2) {
        /* Without a branch, so that the verifier has one path to follow. */
        u64 step = (((4ULL << shift) - 1 - duration) >> 63) * shift;

        barrier_var(step);
        duration >>= step;
        exponent += step;
    }
    return exponent * 4 + duration;
}

/* One call, as a row takes it. */
struct call {
    u64 name;
    u64 end;
    u64 bytes;
    u32 error;
    u32 flags;
};

static __always_inline struct row *row_at(u64 turn, u32 index)
{
    index += (turn & 1) * ROWS_IN_LOG;
    return bpf_map_lookup_elem(&rows, &index);
}

static __always_inline void add_call(struct shared *state, const struct caller *thread,
                     const struct call *call)
{
    u64 duration = call->end - thread->entered;
    u64 turn = *(volatile u64 *)&state->turn;
    u64 owner = turn << 32 | thread->tid;
    u64 kind = thread->number | call->error << 16 | (u64)call->flags << 32 |
           (bucket_of(duration) & 0xff) << 40 | (u64)thread->programs << 48;
    u16 *hint = &state->hints[mix(mix(owner, kind), call->name) & (HINTS - 1)];
    struct row *row = row_at(turn, *hint);

    if (!row || row->owner != owner || row->kind != kind || row->name != call->name ||
        call->flags & ROW_SINGLE) {
        u64 index = __sync_fetch_and_add(&state->rows_taken[turn & 1], 1);

        if (index == ROWS_IN_LOG / 4)
            bpf_ringbuf_output(&names, state, 0, BPF_RB_FORCE_WAKEUP);
        row = index < ROWS_IN_LOG ? row_at(turn, index) : NULL;
        if (!row)
            return;
        *hint = index;
        row->owner = owner;
        row->kind = kind;
        row->name = call->name;
        row->pid = thread->pid;
        row->first_start = thread->entered;
        row->count = row->total = row->bytes = 0;
        row->min = row->max = duration;
    }
    row->last_end = call->end;
    row->count++;
    row->total += duration;
    row->bytes += call->bytes;
    if (duration < row->min)
        row->min = duration;
    if (duration > row->max)
        row->max = duration;
}

enum keeping { KEEP_IN_SUM, KEEP_SINGLE, KEEP_WITH_STACK };

/* The slowest call of each name so far is kept, and other slow ones while they are few. */
static __always_inline enum keeping how_to_keep(struct shared *state, const struct caller *thread,
                                                u64 duration)
{
    u64 *slowest = &state->slowest[thread->number & (2 * NUMBERS - 1)];

    if (duration > *slowest) {
        *slowest = duration;
        return duration < SLOW ? KEEP_SINGLE : KEEP_WITH_STACK;
    }
    if (duration < SLOW)
        return KEEP_IN_SUM;
    u64 *kept = state->slow_calls + (thread->name ? 3 : 0);

    if (duration >= 100 * SLOW)
        kept += 2;
    else if (duration >= 10 * SLOW)
        kept += 1;
    if (++*kept <= SLOW_CALLS_WITH_STACK && duration >= 10 * SLOW)
        return KEEP_WITH_STACK;
    return *kept <= (thread->name ? SLOW_CALLS_WITH_FILE : OTHER_SLOW_CALLS) ? KEEP_SINGLE
                                                                             : KEEP_IN_SUM;
}

struct messages {
    u64 next_length;
    u64 size;
    u64 bytes;
};

static long add_message(u32 index, struct messages *messages)
{
    u32 length = 0;

    bpf_probe_read_user(&length, sizeof(length), (void *)messages->next_length);
    messages->bytes += length;
    messages->next_length += messages->size;
    return 0;
}

/* `sendmmsg` and `recvmmsg` return how many messages they moved, and leave each one's length. */
__noinline u64 bytes_of_messages(u64 vector, u32 count, u64 word)
{
    struct messages messages = { vector + (WORDS_IN_MESSAGE - 1) * word, WORDS_IN_MESSAGE * word };

    bpf_loop(count, add_message, &messages, 0);
    return messages.bytes;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(enter_call, struct pt_regs *registers, long id)
{
    struct shared *state = shared_state();
    struct task_struct *task = bpf_get_current_task_btf();

    if (!state)
        return 0;
    struct caller *thread = thread_of(task, &state->target);
    if (!thread || thread->membership == STRANGER)
        return 0;
    if (!thread->tid)
        read_ids(thread, &state->target);

    bool is_32_bit = task->thread_info.status & TS_COMPAT;
    u64 number = ((u64)id < NUMBERS ? id : NUMBERS - 1) + (is_32_bit ? NUMBERS : 0);

    struct call_role role = state->roles[WITHIN(number, 2 * NUMBERS)];

    thread->number = number;
    thread->name = thread->second_name = 0;
    if (!state->is_on)
        return 0;
    read_arguments(thread->arguments + 1, registers, is_32_bit);
    u64 *changed = names_changed(state, thread);

    /* A path is read at the exit, when its page is sure to be in memory. */
    if (role.descriptor && !role.path)
        thread->name = name_descriptor(thread, argument(thread, role.descriptor), *changed);
    if (role.second_descriptor)
        thread->second_name =
            name_descriptor(thread, argument(thread, role.second_descriptor), *changed);
    thread->entered = bpf_ktime_get_ns();
    if (role.flags & CHANGES_NAMES)
        *changed = thread->entered;
    if (role.flags & NEVER_RETURNS && thread->membership == MEMBER) {
        add_call(state, thread, &(struct call){ .end = thread->entered, .flags = ROW_UNFINISHED });
        thread->entered = 0;
    }
    return 0;
}

static __always_inline u64 name_at_exit(const struct caller *thread, struct call_role role, long result)
{
    int descriptor = role.descriptor ? argument(thread, role.descriptor) : AT_FDCWD;

    if (role.flags & EXECUTES && result == 0)
        return name_program(BUFFER_OF_EXIT);
    /* This resolves links, so that a file has one name for its opens and its reads. */
    if (role.flags & OPENS && result >= 0)
        return name_file(BUFFER_OF_EXIT, result, 0);
    return name_file(BUFFER_OF_EXIT, descriptor, argument(thread, role.path));
}

SEC("tp_btf/sys_exit")
int BPF_PROG(leave_call, struct pt_regs *registers, long result)
{
    struct shared *state = shared_state();
    struct task_struct *task = bpf_get_current_task_btf();
    struct caller *thread = bpf_task_storage_get(&threads, task, 0, 0);

    if (!state || !thread || thread->membership < MEMBER)
        return 0;
    struct call call = { .end = bpf_ktime_get_ns() };
    struct call_role role = state->roles[thread->number & (2 * NUMBERS - 1)];
    bool is_32_bit = thread->number >= NUMBERS;

    if (is_32_bit)
        result = (int)result;
    if (role.flags & EXECUTES && result == 0) {
        thread->membership = MEMBER;
        thread->programs++;
    }
    if (role.flags & (EXECUTES | UNSHARES))
        read_ids(thread, &state->target);
    if (role.flags & CHANGES_NAMES)
        *names_changed(state, thread) = call.end;
    if (!state->is_on || !thread->entered)
        return 0;
    if (thread->membership == AWAITED) {
        thread->entered = 0;
        return 0;
    }

    if (role.path || role.flags & CONNECTS)
        thread->name = name_at_exit(thread, role, result);
    call.name = thread->name;
    if (result < 0 && result >= -MAX_ERRNO && !(role.flags & NEVER_FAILS))
        call.error = -result;
    else if (role.flags & MOVES_MESSAGES)
        call.bytes = bytes_of_messages(thread->arguments[2], result, is_32_bit ? 4 : 8);
    else if (role.flags & MOVES_BYTES)
        call.bytes = result;
    u64 start = thread->entered;
    enum keeping keeping = how_to_keep(state, thread, call.end - start);

    if (keeping != KEEP_IN_SUM)
        call.flags = ROW_SINGLE;
    add_call(state, thread, &call);
    if (thread->second_name) {
        call.name = thread->second_name;
        call.flags = ROW_SECOND_FILE;
        add_call(state, thread, &call);
    }
    thread->entered = 0;

    u64 *handed_over = keeping == KEEP_WITH_STACK ? slow_call_start() : NULL;
    if (handed_over) {
        *handed_over = start;
        bpf_tail_call(ctx, &stack_sender, 0);
    }
    return 0;
}

/* Its ancestors could not tell later, since a child can be orphaned before its first call. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(inherit_membership, struct task_struct *parent, struct task_struct *child)
{
    struct shared *state = shared_state();

    if (!state || state->target.kind == TARGET_SYSTEM || state->target.kind == TARGET_CGROUP)
        return 0;
    struct caller *old = thread_of(parent, &state->target);
    struct caller *new = bpf_task_storage_get(&threads, child, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (old && new)
        new->membership = old->membership;
    return 0;
}

/* The collector runs this once it has turned counting off. */
SEC("iter/task")
int end_open_calls(struct bpf_iter__task *context)
{
    struct shared *state = shared_state();
    struct task_struct *task = context->task;

    if (!state || !task)
        return 0;
    struct caller *thread = bpf_task_storage_get(&threads, task, 0, 0);
    if (!thread || !thread->entered)
        return 0;
    struct call call = {
        .name = thread->name,
        .end = bpf_ktime_get_ns(),
        .flags = ROW_SINGLE | ROW_UNFINISHED,
    };
    if (thread->membership == MEMBER)
        add_call(state, thread, &call);
    thread->entered = 0;
    return 0;
}
