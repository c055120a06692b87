// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* How a runtime tells the client the names of a piece of code. They are copied when a sample first
 * meets it, since the process may be gone a moment later. app/unwind/src/runtimes reads them. */
#pragma once

#include "mappings.h"

#define NOTE_PARTS 16
#define NOTE_TEXT_SIZE 8000
/* Notes are sent again, so that the client can forget those that are no longer in use. */
#define NOTE_LIFETIME (20 * 1000000000ull)
#define KEY_OF_NONSENSE 0

struct code_note {
    struct note header;
    u64 key;
    /* These and the parts mean what the runtime says. */
    u64 numbers[4];
    u16 ends[NOTE_PARTS];
    /* The verifier cannot tell that an offset and a size fit together. */
    u8 text[2 * MAX_NOTE_SIZE];
    u32 part_count;
    u32 size;
};

/* From a key to when its note was sent. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, u64);
    __type(value, u64);
} sent_notes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct code_note);
} open_notes SEC(".maps");

/* Differs for each process, and for each program that one runs. Every key starts from it. */
static __always_inline u64 process_key(void)
{
    struct task_struct *leader = bpf_get_current_task_btf()->group_leader;
    return mix(mix(bpf_get_current_pid_tgid() >> 32, leader->start_time), leader->self_exec_id);
}

static __always_inline bool needs_note(u64 key)
{
    u64 *sent = bpf_map_lookup_elem(&sent_notes, &key);
    return !sent || bpf_ktime_get_ns() - *sent > NOTE_LIFETIME;
}

static __always_inline struct code_note *begin_note(u64 key)
{
    u32 first = 0;
    struct code_note *note = bpf_map_lookup_elem(&open_notes, &first);
    if (!note)
        return NULL;
    __builtin_memset(note, 0, __builtin_offsetof(struct code_note, text));
    note->key = key;
    note->part_count = note->size = 0;
    return note;
}

/* Appends a part, cut to fit. It is empty if the memory cannot be read. */
static __always_inline bool add_to_note(struct code_note *note, u64 address, u32 size)
{
    u32 room = NOTE_TEXT_SIZE - note->size;
    size = size < room ? size : room;
    bool is_read = !bpf_probe_read_user(&note->text[WITHIN(note->size, MAX_NOTE_SIZE)],
                                        WITHIN(size, MAX_NOTE_SIZE), (void *)address);
    note->size += is_read * size;
    note->ends[WITHIN(note->part_count++, NOTE_PARTS)] = note->size;
    return is_read;
}

static __always_inline bool finish_note(struct walk *walk, struct code_note *note)
{
    if (send_note(walk, &note->header, __builtin_offsetof(struct code_note, text) + note->size))
        return false;
    u64 now = bpf_ktime_get_ns();
    bpf_map_update_elem(&sent_notes, &note->key, &now, BPF_ANY);
    return true;
}

/* Takes back the walk's script frames. If that goes on, the client names the runtime in a warning. */
static __always_inline void report_nonsense(struct walk *walk, u32 major, u32 minor)
{
    walk->script_count = 0;
    walk->has_lost_script_frames = false;
    add_script_frame(walk, 0, major << 8 | minor, KEY_OF_NONSENSE, 0);
}
