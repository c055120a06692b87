// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* JavaScript in V8, as Node has it. All of V8's code keeps a frame pointer, and a function's frame
 * has its context and the function itself just below. app/unwind/src/runtimes/v8.rs fills in the
 * layout and reads the notes. */
#pragma once

#include "notes.h"
#include "rules.h"

struct v8_layout {
    u64 major, minor;
    /* Offsets in an object. */
    u64 map_type;
    u64 function_shared;
    u64 shared_scope;
    u64 shared_script;
    u64 script_name;
    u64 script_id;
    u64 scope_variables;
    u64 string_length;
    u64 string_content;
    /* Values of a map's type. */
    u64 shared_type;
    u64 scope_type;
    u64 script_type;
};

#define V8_FRAME_CONTEXT (-8)
#define V8_FRAME_FUNCTION (-16)

/* Bits of a string's type. */
#define V8_FIRST_NOT_STRING 128
#define V8_STRING_FORM 7
#define V8_ONE_BYTE 8
#define V8_UNCACHED 16
enum { V8_SEQUENCE = 0, V8_JOINED = 1, V8_EXTERNAL = 2, V8_SLICE = 3, V8_THIN = 5 };
#define V8_MAX_LETTERS 1024
#define V8_MAX_PIECES 16

/* A scope's flags say which of its optional words it has. */
#define V8_SCOPE_FLAGS 8
#define V8_SCOPE_VARIABLE_COUNT 24
#define V8_HAS_CLASS_VARIABLE (1 << 10)
#define V8_HAS_NAME (3 << 12)
#define V8_HAS_INFERRED_NAME (1 << 14)
/* From this many on, the variables' names are in one table. */
#define V8_MANY_VARIABLES 75

/* A note's numbers: how many of its parts are the script's name, which have wide letters, and
 * whether the function is built in, and so has no parts. */
enum { V8_FILE_PARTS, V8_WIDE_PARTS, V8_IS_BUILT_IN };

struct v8_scratch {
    /* The pieces of a string that are still to be copied, the next one last. */
    u64 pieces[V8_MAX_PIECES];
    u64 piece_count;
    u64 part_count;
    u64 process;
    u64 has_named_a_frame;
};

static __always_inline struct v8_layout *v8_layout(struct walk *walk)
{
    return (struct v8_layout *)walk->parameters;
}

/* A pointer to an object is odd, and a small integer is in the upper half of an even word. */
static __always_inline bool v8_is_object(u64 word)
{
    return (word & 3) == 1;
}

static __always_inline u64 v8_field(u64 object, u64 offset)
{
    return read_user(object - 1 + offset);
}

/* Negative for what is no object. */
__noinline int v8_type(struct walk *walk, u64 object)
{
    if (!walk || !v8_is_object(object))
        return -1;
    u64 map = v8_field(object, 0);
    u16 type;
    if (!v8_is_object(map) ||
        bpf_probe_read_user(&type, sizeof(type), (void *)(map - 1 + v8_layout(walk)->map_type)))
        return -1;
    return type;
}

static __always_inline bool v8_has_text(struct walk *walk, u64 object)
{
    return (u32)v8_type(walk, object) < V8_FIRST_NOT_STRING &&
           (u32)v8_field(object, v8_layout(walk)->string_length) != 0;
}

/* Adds the next piece to the note, or puts the pieces that it consists of in its place. */
__noinline int v8_copy_piece(struct walk *walk, struct code_note *note)
{
    if (!walk || !note)
        return false;
    struct v8_scratch *own = (struct v8_scratch *)walk->scratch;
    struct v8_layout *layout = v8_layout(walk);
    u64 string = own->pieces[WITHIN(--own->piece_count, V8_MAX_PIECES)];
    u32 type = v8_type(walk, string);
    u32 length = v8_field(string, layout->string_length);
    u64 skipped = 0;
    if ((type & V8_STRING_FORM) == V8_SLICE) {
        skipped = v8_field(string, layout->string_content + 8) >> 32;
        string = v8_field(string, layout->string_content);
        type = v8_type(walk, string);
    }
    if (type >= V8_FIRST_NOT_STRING || own->piece_count + 2 > V8_MAX_PIECES)
        return false;

    u64 letters = string - 1 + layout->string_content;
    u32 form = type & V8_STRING_FORM;
    if (form == V8_JOINED)
        own->pieces[WITHIN(own->piece_count++, V8_MAX_PIECES)] = read_user(letters + 8);
    if (form == V8_JOINED || form == V8_THIN) {
        own->pieces[WITHIN(own->piece_count++, V8_MAX_PIECES)] = read_user(letters);
        return skipped == 0 && length == (u32)v8_field(string, layout->string_length);
    }
    if (form == V8_EXTERNAL && !(type & V8_UNCACHED))
        letters = read_user(letters + 8);
    else if (form != V8_SEQUENCE)
        return false;
    if (length == 0)
        return true;
    if (own->part_count >= NOTE_PARTS)
        return false;
    u64 is_wide = !(type & V8_ONE_BYTE);
    note->numbers[V8_WIDE_PARTS] |= is_wide << own->part_count++;
    length = length < V8_MAX_LETTERS ? length : V8_MAX_LETTERS;
    return add_to_note(note, letters + (skipped << is_wide), length << is_wide);
}

__noinline int v8_copy_string(struct walk *walk, struct code_note *note, u64 string)
{
    if (!walk || !note)
        return false;
    struct v8_scratch *own = (struct v8_scratch *)walk->scratch;
    own->pieces[0] = string;
    own->piece_count = 1;
    for (int round = 0; round < 2 * V8_MAX_PIECES && own->piece_count > 0; round++) {
        if (!v8_copy_piece(walk, note))
            return false;
    }
    return own->piece_count == 0;
}

/* The function's own name, or else the one that V8 has inferred from where it is assigned. */
static __always_inline u64 v8_name_in_scope(struct walk *walk, u64 scope)
{
    /* Older versions store the flags as a small integer, and newer ones in the lower half. */
    u64 flags = v8_field(scope, V8_SCOPE_FLAGS);
    flags = (u32)flags ?: flags >> 32;
    u64 variables = v8_field(scope, V8_SCOPE_VARIABLE_COUNT) >> 32;
    u64 words = variables + (variables < V8_MANY_VARIABLES ? variables : 1);
    words += (flags & V8_HAS_CLASS_VARIABLE) != 0;
    u64 offset = v8_layout(walk)->scope_variables + 8 * words;
    if (flags & V8_HAS_NAME) {
        u64 name = v8_field(scope, offset);
        if (v8_has_text(walk, name))
            return name;
        offset += 16;
    }
    return flags & V8_HAS_INFERRED_NAME ? v8_field(scope, offset) : 0;
}

/* The garbage collector moves objects, so their names cannot be read later. */
__noinline int v8_describe(struct walk *walk, u64 key, u64 shared)
{
    if (!walk)
        return false;
    struct v8_scratch *own = (struct v8_scratch *)walk->scratch;
    struct v8_layout *layout = v8_layout(walk);
    u64 scope = v8_field(shared, layout->shared_scope);
    u64 script = v8_field(shared, layout->shared_script);
    if (v8_type(walk, shared) != layout->shared_type)
        return false;
    struct code_note *note = begin_note(key);
    int scope_type = v8_type(walk, scope);
    if (!note || scope_type < 0)
        return false;
    note->numbers[V8_IS_BUILT_IN] = scope_type != layout->scope_type;
    if (scope_type != layout->scope_type)
        return finish_note(walk, note);

    u64 name = v8_name_in_scope(walk, scope);
    /* While a debugger is at work, older versions have something else in the script's place. */
    bool has_script = v8_type(walk, script) == layout->script_type;
    u64 file = has_script ? v8_field(script, layout->script_name) : 0;
    note->numbers[V8_WIDE_PARTS] = own->part_count = 0;
    if (v8_has_text(walk, file) && !v8_copy_string(walk, note, file))
        return false;
    note->numbers[V8_FILE_PARTS] = own->part_count;
    if (v8_has_text(walk, name) && !v8_copy_string(walk, note, name))
        return false;
    return finish_note(walk, note);
}

/* Puts the key of its note in the place of a frame's function. */
static long v8_name_frame(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    struct v8_layout *layout = v8_layout(walk);
    struct v8_scratch *own = (struct v8_scratch *)walk->scratch;
    struct script_frame *frame = &walk->script[WITHIN(index, MAX_SCRIPT_FRAMES)];
    u64 shared = v8_field(frame->a, layout->function_shared);
    u64 script_id = v8_field(v8_field(shared, layout->shared_script), layout->script_id);
    u64 key = mix(own->process, shared);
    key = mix(mix(key, v8_field(shared, layout->shared_scope)), script_id);
    frame->a = key;
    if (!needs_note(key) || v8_describe(walk, key, shared))
        own->has_named_a_frame = true;
    return 0;
}

__noinline int v8_finish(struct walk *walk)
{
    if (!walk || walk->script_count == 0)
        return 0;
    struct v8_scratch *own = (struct v8_scratch *)walk->scratch;
    own->process = process_key();
    own->has_named_a_frame = false;
    bpf_loop(walk->script_count, v8_name_frame, &walk, 0);
    if (!own->has_named_a_frame)
        report_nonsense(walk, v8_layout(walk)->major, v8_layout(walk)->minor);
    return 0;
}

/* V8's own code is either generated, or built into its binary without rules. */
static __always_inline bool v8_owns_frame(struct walk *walk)
{
    if (!walk->mapping.is_file)
        return true;
    return walk->mapping.table && !has_rule(walk) &&
           table_word(walk->mapping.table + TABLE_RUNTIME) == walk->runtime;
}

__noinline int v8_step(struct walk *walk)
{
    if (!walk || !v8_owns_frame(walk))
        return STEP_DECLINED;
    u64 context, function;
    /* Frames of other kinds have a small integer for a context. */
    if (walk->bp + V8_FRAME_FUNCTION >= walk->sp &&
        read_stack(walk, walk->bp + V8_FRAME_CONTEXT, &context) && v8_is_object(context) &&
        read_stack(walk, walk->bp + V8_FRAME_FUNCTION, &function) && v8_is_object(function)) {
        /* Many built-ins make no frame, and so run in that of the function that called them. */
        bool is_caller = walk->is_interrupted && walk->mapping.is_file;
        add_script_frame(walk, walk->sp, is_caller, function, 0);
    }
    return step_by_frame_pointer(walk);
}
