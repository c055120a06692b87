// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Replaces the copy of the stack in a perf sample by a walk. */

#include "namespace.h"
#include "walk.h"

#define ENOSPC 28
/* In an event's `sig_data`, above its slot. */
#define USER_MODE_ONLY 0x100

enum { DROP_SAMPLE, KEEP_SAMPLE };

struct bpf_perf_event_data {
    struct pt_regs regs;
    u64 sample_period;
};

SEC("perf_event")
int walk_sample(struct bpf_perf_event_data *ctx)
{
    struct settings *own = get_settings();
    if (!own || !own->is_enabled)
        return KEEP_SAMPLE;
    /* The verifier redirects reads of the context's fields. This is what it really points to. */
    struct bpf_perf_event_data_kern *sample = (void *)ctx;
    bool is_in_kernel = (s64)ctx->regs.ip < 0;
    /* An inherited event has its parent's attributes, but no cookie. */
    struct perf_event *event = BPF_CORE_READ(sample, event);
    u32 slot = BPF_CORE_READ(event, attr.sig_data);
    if (is_in_kernel && slot & USER_MODE_ONLY)
        return KEEP_SAMPLE;
    struct walk *walk = walk_stack(is_in_kernel ? NULL : BPF_CORE_READ(sample, regs));
    if (!walk)
        return KEEP_SAMPLE;

    /* The samples of an inherited event bear its parent's id. */
    struct perf_event *original = BPF_CORE_READ(event, parent) ?: event;
    walk->record.data[0] = BPF_CORE_READ(original, id);
    walk->record.data[1] = ctx->sample_period;
    long error = walk_output(ctx, walk, slot % OUTPUT_SLOTS);
    walk_release(walk);
    /* A full ring has counted the loss. After any other error nothing was written. */
    return error && error != -ENOSPC ? KEEP_SAMPLE : DROP_SAMPLE;
}

struct question {
    u64 address;
    /* The answer. */
    u64 start, end, key;
};

/* The collector's own use of `find_area`, which takes turns at this buffer. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct walk);
} own_walk SEC(".maps");

/* Says which file the caller has mapped at an address. Only this gives the key that a walk will
 * find: on btrfs and overlayfs, `stat` gives other numbers. */
SEC("syscall")
int identify_file(struct question *question)
{
    u32 first = 0;
    struct walk *walk = bpf_map_lookup_elem(&own_walk, &first);
    if (!walk || !nodes_are_as_expected())
        return 0;
    struct vm_area_struct *area = find_area(walk, question->address);
    question->start = BPF_CORE_READ(area, vm_start);
    question->end = BPF_CORE_READ(area, vm_end);
    question->key = file_key(BPF_CORE_READ(area, vm_file));
    return 0;
}
