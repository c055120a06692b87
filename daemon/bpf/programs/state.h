// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The state of one walk, and what a step can do with it. protocol/walk has the Rust side of the
 * layouts here. */
#pragma once

#include "kernel.h"

#define MAX_FRAMES 2048
#define MAX_SCRIPT_FRAMES 1024
/* A perf record is under 64 KiB, with the kernel's call chain. */
#define MAX_RECORD_WORDS 7680
#define MAX_PARAMETERS 128
#define MAX_NOTE_SIZE 8192
#define WINDOW_WORDS 64
#define RECENT_MAPPINGS 8
#define CACHED_RULES 512

/* Flags in a frame's address: it was stopped there and not calling, and it was left along the
 * frame pointer with no rule to vouch for that. */
#define FRAME_INTERRUPTED (1ull << 63)
#define FRAME_GUESSED (1ull << 62)

enum step { STEP_DECLINED, STEP_DONE, STEP_ROOT, STEP_FAILED };

struct mapping {
    u64 start, end;
    u64 file_offset;
    /* Where its file's table starts in `tables`, or 0. */
    u32 table;
    u32 is_file;
};

struct script_frame {
    u64 stack_address;
    u32 runtime;
    u32 detail;
    u64 a, b;
};

struct record {
    /* Perf puts the size here, so that what follows is aligned. */
    u32 not_sent;
    u32 is_complete;
    /* For the program that sends it. */
    u64 data[4];
    u32 frame_count;
    u32 script_count;
    /* The frames. If there are script frames: the frames' stack pointers, and then those. */
    u64 words[2 * MAX_FRAMES + 4 * MAX_SCRIPT_FRAMES];
};

struct cached_rule {
    u64 place;
    u64 rule;
};

struct walk {
    /* The frame in hand. A register that is lost is 0. */
    u64 ip, sp, bp, bx;
    u32 is_interrupted;
    /* The frames so far, with the one in hand. */
    u32 depth;
    struct mapping mapping;
    u64 rule;
    /* Of the last frame that was interrupted, by DWARF number. */
    u64 registers[16];

    u32 runtime;
    u32 script_count;
    /* What to add to an ELF address in the runtime's binary. */
    u64 runtime_base;
    u64 parameters[MAX_PARAMETERS];
    /* For the runtime, which finds the first 16 words zeroed. */
    u64 scratch[1024];

    u32 is_in_use;
    u32 has_guessed;
    u32 has_lost_script_frames;
    u32 recent_count;
    struct mapping recent[RECENT_MAPPINGS];
    /* A piece of the stack, since one read costs as much as several frames. */
    u64 window_start;
    u64 window[WINDOW_WORDS];
    /* A node of the tree of mappings, or a signal's context. */
    u64 buffer[32];
    /* These last from walk to walk, since no table ever moves. */
    struct cached_rule rules[CACHED_RULES];

    u64 stack_pointers[MAX_FRAMES];
    struct script_frame script[MAX_SCRIPT_FRAMES];
    struct record record;
};

/* One for each CPU. They are too large for a per-CPU map. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct walk);
} walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4 << 20);
} notes SEC(".maps");

/* The start of something that a runtime tells the client once, such as a function's name. */
struct note {
    u64 time;
    u32 pid;
    u32 runtime;
};

/* 0 if it cannot be read. */
static __always_inline u64 read_user(u64 address)
{
    u64 value;
    bpf_probe_read_user(&value, sizeof(value), (void *)address);
    return value;
}

static __always_inline bool read_stack(struct walk *walk, u64 address, u64 *value)
{
    /* An aligned window never reaches into the next page, which may not be there. */
    u64 start = address & ~(sizeof(walk->window) - 1);
    if (address % 8 != 0)
        return false;
    if (start != walk->window_start) {
        bool has_failed = bpf_probe_read_user(walk->window, sizeof(walk->window), (void *)start);
        walk->window_start = has_failed ? -1 : start;
        if (has_failed)
            return false;
    }
    *value = walk->window[WITHIN(address / 8, WINDOW_WORDS)];
    return true;
}

/* Frames are added leaf first. `stack_address` lies in the native frame that runs this one. */
static __always_inline void add_script_frame(struct walk *walk, u64 stack_address, u32 detail,
                                             u64 a, u64 b)
{
    if (walk->script_count >= MAX_SCRIPT_FRAMES) {
        walk->has_lost_script_frames = true;
        return;
    }
    struct script_frame *frame = &walk->script[WITHIN(walk->script_count++, MAX_SCRIPT_FRAMES)];
    frame->stack_address = stack_address;
    frame->runtime = walk->runtime;
    frame->detail = detail;
    frame->a = a;
    frame->b = b;
}

/* `size` counts the header, which is filled in here. Returns 0 once the note is queued. */
static __always_inline long send_note(struct walk *walk, struct note *note, u32 size)
{
    note->time = bpf_ktime_get_ns();
    note->pid = current_pid();
    note->runtime = walk->runtime;
    u64 checked = size;
    asm volatile("" : "+r"(checked));
    if (checked > MAX_NOTE_SIZE)
        return -1;
    return bpf_ringbuf_output(&notes, note, checked, BPF_RB_NO_WAKEUP);
}
