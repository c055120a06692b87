// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* CPython's frames. They lie on the heap, in a list for each thread, and one call of the evaluation
 * loop runs a stretch of that list. Each such call has something on the native stack:
 *
 *     3.10        a CFrame, and it runs one frame
 *     3.11        a _PyCFrame, which points to the innermost frame that it runs
 *     3.12 on     an entry frame, which is in the list just outside the frames that it runs */
#pragma once

#include "notes.h"

#define PYTHON_MAX_STEPS 8192
#define PYTHON_OBJECT_WORDS 32
#define PYTHON_FRAME_SIZE 104
#define PYTHON_CODE_SIZE 160
#define PYTHON_TEXT_WORDS 16
#define PYTHON_MAX_TEXT 1024
#define PYTHON_LINES_IN_NOTE (NOTE_TEXT_SIZE - 2 * PYTHON_MAX_TEXT)
#define PYTHON_MAX_CONTINUATIONS 15
#define PYTHON_OWNED_BY_LOOP 3

/* The same in every version: words of any object, of a `str`, and of `bytes`. */
enum { PYTHON_TYPE = 1, PYTHON_LENGTH = 2, PYTHON_STR_STATE = 4, PYTHON_BYTES = 4 };
#define PYTHON_STR_WIDTH(state) ((state) >> 2 & 7)
#define PYTHON_STR_COMPACT 0x20
#define PYTHON_STR_ASCII 0x40

/* From python/layout.rs: a version, two ELF addresses, and offsets. */
struct python {
    u64 minor, runtime_state, code_type;
    u64 first_interpreter, next_interpreter, first_thread, next_thread;
    u64 thread_id, thread_frame, thread_loop, loop_frame, loop_previous;
    u64 frame_previous, frame_code, frame_instruction, frame_owner;
    u64 code_file, code_name, code_first_line, code_lines, code_instructions;
    u64 ascii_size;
};

struct python_text {
    u64 object, characters, size, width, key;
};

struct python_walk {
    /* The native walk has passed through the interpreter. */
    u64 has_met_interpreter;
    u64 process, thread_id, interpreter, thread;
    u64 frame, loop, outer_loop, outer_frame;
    u64 code, key;
    u64 is_whole;
    struct python_text name, file;
    u64 lines, lines_size;
    /* With room for the word that clears the end of a text. */
    u64 object[PYTHON_OBJECT_WORDS + 1];
    u64 code_object[PYTHON_OBJECT_WORDS];
};

/* From a thread to its PyThreadState, which saves a search through all of them. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, u64);
    __type(value, u64);
} python_threads SEC(".maps");

#define PYTHON_STATE(walk)                                    \
    struct python *python = (struct python *)(walk)->parameters; \
    struct python_walk *own = (struct python_walk *)(walk)->scratch

/* What lies at an offset in the copy of an object. */
static __always_inline u64 python_field(u64 *object, u64 offset)
{
    return object[WITHIN(offset / 8, PYTHON_OBJECT_WORDS)] >> offset % 8 * 8;
}

/* Takes the frames of `own->thread`, if it belongs to this thread and has any. */
static __always_inline bool python_try_thread(struct walk *walk)
{
    PYTHON_STATE(walk);
    bpf_probe_read_user(own->object, 8 * PYTHON_OBJECT_WORDS, (void *)own->thread);
    if (python_field(own->object, python->thread_id) != own->thread_id)
        return false;
    own->loop = python->thread_loop ? python_field(own->object, python->thread_loop) : 0;
    own->frame = python->thread_frame ? python_field(own->object, python->thread_frame)
                                      : read_user(own->loop + python->loop_frame);
    return own->frame != 0;
}

static long python_next_thread(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    PYTHON_STATE(walk);
    if (!own->thread) {
        if (!own->interpreter)
            return 1;
        own->thread = read_user(own->interpreter + python->first_thread);
        own->interpreter = read_user(own->interpreter + python->next_interpreter);
    }
    if (python_try_thread(walk))
        return 1;
    own->thread = python_field(own->object, python->next_thread);
    return 0;
}

/* Finds a `str`'s characters. Its key covers the first of them, because another may take its
 * address as soon as it is freed. */
__noinline int python_read_text(struct walk *walk, struct python_text *text, u64 object)
{
    if (!walk || !text)
        return false;
    PYTHON_STATE(walk);
    if (object == text->object)
        return true;
    /* A short one may end its mapping. */
    if (bpf_probe_read_user(own->object, 8 * PYTHON_TEXT_WORDS, (void *)object))
        bpf_probe_read_user(own->object, 8 * (PYTHON_STR_STATE + 1), (void *)object);
    u64 state = own->object[PYTHON_STR_STATE];
    if (!(state & PYTHON_STR_COMPACT))
        return false;
    u64 wide_header = python->ascii_size + (python->minor < 12 ? 24 : 16);
    u64 header = state & PYTHON_STR_ASCII ? python->ascii_size : wide_header;
    text->object = object;
    text->characters = object + header;
    text->width = PYTHON_STR_WIDTH(state);
    text->size = own->object[PYTHON_LENGTH] * text->width;

    u64 end = header + text->size < 8 * PYTHON_TEXT_WORDS ? header + text->size : 8 * PYTHON_TEXT_WORDS;
    *(u64 *)((u8 *)own->object + WITHIN(end, 8 * PYTHON_OBJECT_WORDS)) = 0;
    u64 key = mix(object, text->size);
    for (u32 word = PYTHON_STR_STATE + 1; word < PYTHON_TEXT_WORDS && 8 * word < end; word++)
        key = mix(key, own->object[word]);
    text->key = key;
    return true;
}

static __always_inline bool python_add_text(struct code_note *note, struct python_text *text)
{
    u64 size = text->size < PYTHON_MAX_TEXT ? text->size : PYTHON_MAX_TEXT;
    return add_to_note(note, text->characters, size);
}

/* A long line table goes on in the notes that have the next keys. */
static long python_continue_lines(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    struct python_walk *own = (struct python_walk *)walk->scratch;
    u64 start = (index + 1) * PYTHON_LINES_IN_NOTE;
    struct code_note *note = begin_note(own->key + index + 1);
    if (!note || start >= own->lines_size)
        return 1;
    u64 rest = own->lines_size - start;
    u64 size = rest < PYTHON_LINES_IN_NOTE ? rest : PYTHON_LINES_IN_NOTE;
    return !add_to_note(note, own->lines + start, size) || !finish_note(walk, note);
}

__noinline int python_describe_code(struct walk *walk)
{
    if (!walk)
        return false;
    PYTHON_STATE(walk);
    u64 lines = python_field(own->code_object, python->code_lines);
    own->lines = lines + 8 * PYTHON_BYTES;
    own->lines_size = read_user(lines + 8 * PYTHON_LENGTH);
    bpf_loop(PYTHON_MAX_CONTINUATIONS, python_continue_lines, &walk, 0);

    struct code_note *note = begin_note(own->key);
    if (!note || !python_add_text(note, &own->name) || !python_add_text(note, &own->file))
        return false;
    note->numbers[0] = python->minor;
    note->numbers[1] = (u32)python_field(own->code_object, python->code_first_line);
    note->numbers[2] = own->name.width;
    note->numbers[3] = own->file.width;
    add_to_note(note, own->lines,
                own->lines_size < PYTHON_LINES_IN_NOTE ? own->lines_size : PYTHON_LINES_IN_NOTE);
    return finish_note(walk, note);
}

/* Sets `own->key`, and sees to it that the client has the note. */
__noinline int python_enter_code(struct walk *walk, u64 code)
{
    if (!walk)
        return false;
    PYTHON_STATE(walk);
    u64 *object = own->code_object;
    if (bpf_probe_read_user(object, PYTHON_CODE_SIZE, (void *)code) ||
        object[PYTHON_TYPE] != walk->runtime_base + python->code_type ||
        !python_read_text(walk, &own->name, python_field(object, python->code_name)) ||
        !python_read_text(walk, &own->file, python_field(object, python->code_file)))
        return false;
    u64 key = mix(mix(mix(own->process, code), own->name.key), own->file.key);
    key = mix(key, (u32)python_field(object, python->code_first_line));
    own->key = mix(key, python_field(object, python->code_lines));
    own->code = code;
    return !needs_note(own->key) || python_describe_code(walk);
}

static __always_inline void python_find_outer_loop(struct python *python, struct python_walk *own)
{
    own->outer_loop = read_user(own->loop + python->loop_previous);
    if (python->minor == 11)
        own->outer_frame = read_user(own->outer_loop + python->loop_frame);
}

static __always_inline struct script_frame *python_last_frame(struct walk *walk)
{
    return &walk->script[WITHIN(walk->script_count - 1, MAX_SCRIPT_FRAMES)];
}

/* Takes `own->frame`, and gives whether it made sense. */
__noinline int python_take_frame(struct walk *walk)
{
    if (!walk)
        return false;
    PYTHON_STATE(walk);
    u64 frame = own->frame;
    u64 size = python->minor == 10 ? PYTHON_FRAME_SIZE : python->frame_owner + 1;
    if (bpf_probe_read_user(own->object, WITHIN(size, 8 * PYTHON_OBJECT_WORDS), (void *)frame))
        return false;
    own->frame = python_field(own->object, python->frame_previous);
    u8 owner = python_field(own->object, python->frame_owner);
    if (python->minor >= 12 && owner >= PYTHON_OWNED_BY_LOOP) {
        if (!python_last_frame(walk)->stack_address)
            python_last_frame(walk)->stack_address = frame;
        return true;
    }
    /* The lowest bits are tags. */
    u64 code = python_field(own->object, python->frame_code) & ~7;
    u64 instruction = python_field(own->object, python->frame_instruction);
    if (python->minor > 10)
        instruction = (instruction - code - python->code_instructions) / 2;
    /* Past the limit, the list is followed only to find the loop of the frames so far. */
    bool has_room = walk->script_count < MAX_SCRIPT_FRAMES;
    if (has_room && (code != own->code || !code) && !python_enter_code(walk, code))
        return false;
    /* A frame that only checks the result of `__init__` is named so, and so is its file. */
    if (!has_room || python->minor < 13 || own->name.object != own->file.object)
        add_script_frame(walk, python->minor < 12 ? own->loop : 0, instruction, own->key, 0);
    return true;
}

static long python_next_frame(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    PYTHON_STATE(walk);
    if (!python_take_frame(walk))
        return 1;
    if (!own->frame || (walk->has_lost_script_frames && python_last_frame(walk)->stack_address)) {
        bool is_placed = walk->script_count == 0 || python_last_frame(walk)->stack_address;
        own->is_whole = is_placed && (own->frame || !own->outer_frame);
        return 1;
    }
    if (python->minor == 10 || own->frame == own->outer_frame) {
        own->loop = own->outer_loop;
        python_find_outer_loop(python, own);
        /* The outermost one belongs to no call. */
        return !own->outer_loop;
    }
    return 0;
}

static __always_inline enum step python_step(struct walk *walk)
{
    PYTHON_STATE(walk);
    /* Its code lies below its data. */
    own->has_met_interpreter |= walk->ip - walk->runtime_base < python->runtime_state;
    return STEP_DECLINED;
}

__noinline int python_finish(struct walk *walk)
{
    if (!walk)
        return 0;
    PYTHON_STATE(walk);
    /* That spares a library's own threads the search. */
    if (walk->record.is_complete && !own->has_met_interpreter)
        return 0;
    __builtin_memset(own, 0, __builtin_offsetof(struct python_walk, object));
    own->process = process_key();
    /* A thread's id is its `pthread_t`, which is where its thread pointer points. */
    own->thread_id = bpf_get_current_task_btf()->thread.fsbase;

    u64 thread_key = mix(own->process, own->thread_id);
    u64 *known = bpf_map_lookup_elem(&python_threads, &thread_key);
    own->thread = known ? *known : 0;
    if (!known || !python_try_thread(walk)) {
        own->thread = 0;
        own->interpreter =
            read_user(walk->runtime_base + python->runtime_state + python->first_interpreter);
        bpf_loop(PYTHON_MAX_STEPS, python_next_thread, &walk, 0);
        if (!own->frame)
            return 0;
        u64 thread = own->thread;
        bpf_map_update_elem(&python_threads, &thread_key, &thread, BPF_ANY);
    }

    if (python->minor < 12)
        python_find_outer_loop(python, own);
    bpf_loop(PYTHON_MAX_STEPS, python_next_frame, &walk, 0);
    if (!own->is_whole) {
        bpf_map_delete_elem(&python_threads, &thread_key);
        report_nonsense(walk, 3, python->minor);
    }
    return 0;
}
