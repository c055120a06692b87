// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Walks the current thread's user stack, from any type of program:
 *
 *     struct walk *walk = walk_stack(NULL);
 *     if (walk) {
 *         walk_output(ctx, walk, slot);
 *         walk_release(walk);
 *     }
 */
#pragma once

#include "mappings.h"
#include "rules.h"
#include "runtimes.h"

#define PF_KTHREAD 0x00200000
#define USER_CS_64 0x33
#define OUTPUT_SLOTS 32
#define PROBE_SLOT (OUTPUT_SLOTS - 1)

/* For each CPU and slot, an event that writes a record, and one that adds a copy of the stack. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, u32);
    __type(value, u32);
} outputs SEC(".maps");

/* From a pid to an address in its runtime's code, since generated code does not say whose it is.
 * An entry that is out of date leads to no runtime. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, u32);
    __type(value, u64);
} runtime_hints SEC(".maps");

/* Takes the runtime of `walk->mapping`, if its table names one. */
__noinline int adopt_runtime(struct walk *walk)
{
    if (!walk || !walk->mapping.table)
        return false;
    u32 *header = table_words(walk->mapping.table);
    if (!header || !header[TABLE_RUNTIME])
        return false;
    u64 address_less_offset =
        header[TABLE_ADDRESS_LESS_OFFSET] | (u64)header[TABLE_ADDRESS_LESS_OFFSET + 1] << 32;
    walk->runtime = header[TABLE_RUNTIME];
    walk->runtime_base = walk->mapping.start - walk->mapping.file_offset - address_less_offset;
    bpf_probe_read_kernel(walk->parameters, sizeof(walk->parameters), &header[TABLE_PARAMETERS]);
    __builtin_memset(walk->scratch, 0, 16 * 8);
    return true;
}

/* Records the frame in hand, if it is in executable memory, and finds its rule. */
__noinline int enter_frame(struct walk *walk)
{
    if (!walk)
        return false;
    /* A return address can be the first byte of the next function. */
    u64 address = walk->ip - !walk->is_interrupted;
    if (address - walk->mapping.start >= walk->mapping.end - walk->mapping.start) {
        if (!find_mapping(walk, address))
            return false;
        if (!walk->runtime && adopt_runtime(walk)) {
            u32 pid = current_pid();
            /* Linux 6.1 takes no key or value from a global function's argument. */
            u64 start = walk->mapping.start;
            bpf_map_update_elem(&runtime_hints, &pid, &start, BPF_ANY);
        }
    }
    find_rule(walk, address);
    u64 index = WITHIN(walk->depth++, MAX_FRAMES);
    walk->record.words[index] = walk->ip | (u64)walk->is_interrupted << 63;
    walk->stack_pointers[index] = walk->sp;
    return true;
}

__noinline int step_natively(struct walk *walk)
{
    if (!walk)
        return STEP_FAILED;
    switch (RULE_KIND(walk->rule)) {
    case RULE_OUTERMOST:
        return STEP_ROOT;
    case RULE_SIGNAL:
        return step_over_signal(walk);
    case RULE_UNDESCRIBED:
        walk->has_guessed = true;
        walk->record.words[WITHIN(walk->depth - 1, MAX_FRAMES)] |= FRAME_GUESSED;
        if (step_from_bare_leaf(walk) == STEP_DONE)
            return STEP_DONE;
        return step_by_frame_pointer(walk);
    default:
        return step_by_rule(walk);
    }
}

/* Returns 1 to end the loop. */
static long next_frame(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    if (!enter_frame(walk))
        return 1;
    enum step step = runtime_step(walk);
    if (step == STEP_DECLINED)
        step = step_natively(walk);
    walk->is_interrupted = RULE_KIND(walk->rule) == RULE_SIGNAL;
    walk->record.is_complete = step == STEP_ROOT;
    return step != STEP_DONE;
}

__noinline int walk_frames(struct walk *walk)
{
    if (!walk)
        return 0;
    u32 pid = current_pid();
    u64 *hint = bpf_map_lookup_elem(&runtime_hints, &pid);
    if (hint && find_mapping(walk, *hint))
        adopt_runtime(walk);
    walk->mapping.start = walk->mapping.end = 0;
    bpf_loop(MAX_FRAMES, next_frame, &walk, 0);
    return 0;
}

static __always_inline bool start_at(struct walk *walk, const void *user_registers)
{
    struct pt_regs *from = (struct pt_regs *)walk->buffer;
    /* The threads of io_uring have an address of 0. */
    if (bpf_probe_read_kernel(from, sizeof(*from), user_registers) ||
        (u16)from->cs != USER_CS_64 || from->ip == 0)
        return false;
    u64 *to = walk->registers;
    to[AX] = from->ax, to[DX] = from->dx, to[CX] = from->cx, to[BX] = from->bx;
    to[SI] = from->si, to[DI] = from->di, to[BP] = from->bp, to[SP] = from->sp;
    to[8] = from->r8, to[9] = from->r9, to[10] = from->r10, to[11] = from->r11;
    to[12] = from->r12, to[13] = from->r13, to[14] = from->r14, to[15] = from->r15;
    walk->ip = from->ip;
    walk->sp = from->sp;
    walk->bp = from->bp;
    walk->bx = from->bx;
    walk->is_interrupted = true;
    walk->depth = walk->script_count = walk->recent_count = 0;
    walk->runtime = 0;
    walk->has_guessed = walk->has_lost_script_frames = walk->record.is_complete = false;
    walk->window_start = -1;
    return true;
}

static __always_inline void walk_release(struct walk *walk)
{
    *(volatile u32 *)&walk->is_in_use = false;
}

/* Starts at `user_registers`, or with NULL at those that the thread entered the kernel with.
 * Gives NULL if it has no 64-bit user stack, or if this interrupted another walk. */
static __always_inline struct walk *walk_stack(const void *user_registers)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u32 cpu = bpf_get_smp_processor_id();
    struct walk *walk = bpf_map_lookup_elem(&walks, &cpu);
    if (!walk || !task->mm || task->flags & PF_KTHREAD)
        return NULL;
    /* A probe's program can be preempted, and any other can be interrupted. */
    if (__sync_lock_test_and_set(&walk->is_in_use, true))
        return NULL;
    if (!start_at(walk, user_registers ?: (void *)bpf_task_pt_regs(task))) {
        walk_release(walk);
        return NULL;
    }
    walk_frames(walk);
    runtime_finish(walk);
    return walk;
}

/* Completes the record, and gives the number of its words. */
__noinline int pack_record(struct walk *walk)
{
    if (!walk)
        return 0;
    struct record *record = &walk->record;
    u64 depth = walk->depth;
    u64 scripts = walk->script_count;
    asm volatile("" : "+r"(depth), "+r"(scripts));
    if (depth > MAX_FRAMES || scripts > MAX_SCRIPT_FRAMES)
        return 0;
    record->frame_count = depth;
    record->script_count = 0;
    if (scripts == 0)
        return depth;
    bpf_probe_read_kernel(&record->words[depth], 8 * depth, walk->stack_pointers);
    bpf_probe_read_kernel(&record->words[2 * depth], sizeof(walk->script[0]) * scripts,
                          walk->script);
    u64 room = (MAX_RECORD_WORDS - 2 * depth) / 4;
    record->script_count = scripts < room ? scripts : room;
    if (scripts > room || walk->has_lost_script_frames)
        record->is_complete = false;
    return 2 * depth + 4 * record->script_count;
}

/* Writes the walk to a perf ring. Where the client may do better, a copy of the stack goes along. */
static __always_inline long walk_output(void *ctx, struct walk *walk, u32 slot)
{
    struct settings *own = get_settings();
    u64 words = (u32)pack_record(walk);
    asm volatile("" : "+r"(words));
    if (!own || words > MAX_RECORD_WORDS)
        return -1;
    struct record *record = &walk->record;
    bool is_doubtful = walk->has_guessed || (!record->is_complete && walk->depth < MAX_FRAMES);
    /* The client knows a runtime's frames less well, but has every binary's rules. */
    bool lacks_table = is_doubtful && RULE_KIND(walk->rule) == RULE_UNKNOWN;
    bool wants_copy = walk->script_count ? lacks_table : is_doubtful || own->keeps_copies;
    u32 output = (bpf_get_smp_processor_id() * OUTPUT_SLOTS + slot) * 2 + wants_copy;
    u64 size = __builtin_offsetof(struct record, words) - sizeof(record->not_sent) + 8 * words;
    return bpf_perf_event_output(ctx, &outputs, output, &record->is_complete, size);
}
