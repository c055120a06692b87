// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which Java methods a frame runs, and the notes that name them.
 *
 * A step leaves a method's address in a script frame's `a`. In `b` is its kind, and above that
 * something which tells it from a method that was unloaded from that address. */
#pragma once

#include "hotspot_vm.h"

/* A frame's `detail` is the lower half of its bytecode's address, the bytecode's index, or 0. */
enum { HS_INTERPRETED, HS_COMPILED, HS_STUB, HS_KINDS = 4 };
#define HS_NO_BYTECODE 0xffff

/* A point is two 32-bit offsets, in the code and in the scopes, and then as much again. */
#define HS_POINT_SIZE 16
#define HS_MAX_POINT_BITS 20
#define HS_ADDRESS_BITS 48
#define HS_ADDRESS(call) ((call) & ((1ull << HS_ADDRESS_BITS) - 1))
/* In a packed number, a byte from here on is followed by another. */
#define HS_HIGH_BYTE 192
#define HS_HAS_LINES 1
#define HS_MAX_LINE_BYTES 4096
#define HS_STUB_NAME_SIZE 48

/* A note's numbers. Its parts are the class, the method, the source file and the lines. */
enum { HS_NOTE_VERSION, HS_NOTE_CODE_START, HS_NOTE_CODE_SIZE };

/* By return address. Reading the scopes of every frame would treble the cost of a walk. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, u64);
    __type(value, struct hotspot_scopes);
} hotspot_calls SEC(".maps");

__noinline int hotspot_next_number(struct walk *walk)
{
    if (!walk)
        return 0;
    struct hotspot_scratch *own = hotspot_scratch(walk);
    u64 bytes = read_user(own->cursor);
    u32 number = 0;
    for (u32 index = 0; index < 5; index++) {
        u32 byte = bytes >> 8 * index & 0xff;
        number += (byte - hotspot_layout(walk)->byte_excess) << 6 * index;
        own->cursor++;
        if (byte < HS_HIGH_BYTE)
            break;
    }
    return number;
}

/* A scope is the offset of its caller's, the number of its method, and its bytecode plus one. */
static long hotspot_next_scope(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    struct hotspot_scratch *own = hotspot_scratch(walk);
    u32 caller = hotspot_next_number(walk);
    u64 method = read_user(own->methods + 8 * (u64)((u32)hotspot_next_number(walk) - 1));
    u64 bytecode = (u16)(hotspot_next_number(walk) - 1);
    own->scopes.calls[WITHIN(index, HS_MAX_SCOPES)] = method | bytecode << HS_ADDRESS_BITS;
    own->cursor = own->scope_data + caller;
    if (caller == 0 && method == hotspot_header(walk, HS_COMPILED_METHOD))
        own->scopes.count = index + 1;
    return caller == 0;
}

struct hotspot_search {
    u64 start, end;
    s64 offset;
};

/* Narrows the search to the first point at or after its offset. */
static long hotspot_halve(u64 index, struct hotspot_search *search)
{
    if (search->start >= search->end)
        return 1;
    u64 middle = search->start + (search->end - search->start) / 2 / HS_POINT_SIZE * HS_POINT_SIZE;
    if ((s32)read_user(middle) < search->offset)
        search->start = middle + HS_POINT_SIZE;
    else
        search->end = middle;
    return 0;
}

/* Fills in the scratch's `scopes`, if the compiler has described this place. It describes every
 * call. For an interrupted frame the next point has to do, as it does for the JVM's own tools. */
__noinline int hotspot_read_scopes(struct walk *walk)
{
    if (!walk)
        return 0;
    struct hotspot_scratch *own = hotspot_scratch(walk);
    u64 tables = own->blob;
    u32 points_end = hotspot_header(walk, HS_COMPILED_POINTS_END);
    own->scope_data = hotspot_header(walk, HS_COMPILED_SCOPES);
    own->methods = own->blob;
    if (hotspot_layout(walk)->has_data_apart) {
        tables = own->scope_data;
        own->scope_data += points_end;
        own->methods = hotspot_header(walk, HS_COMPILED_VARIABLE_DATA);
    }
    own->methods += (u32)hotspot_header(walk, HS_COMPILED_METHODS);

    struct hotspot_search search = {
        .start = tables + (u32)hotspot_header(walk, HS_COMPILED_POINTS),
        .end = tables + points_end,
        .offset = walk->ip + walk->is_interrupted - hotspot_code_start(walk),
    };
    bpf_loop(HS_MAX_POINT_BITS, hotspot_halve, &search, 0);
    u64 point = search.start < tables + points_end ? read_user(search.start) : 0;
    own->scopes.count = 0;
    if (point >> 32 == 0 || (!walk->is_interrupted && (s32)point != search.offset))
        return 0;
    own->cursor = own->scope_data + (point >> 32);
    bpf_loop(HS_MAX_SCOPES, hotspot_next_scope, &walk, 0);
    return 0;
}

__noinline int hotspot_add_call(struct walk *walk, u64 call)
{
    if (!walk)
        return 0;
    u64 compilation = (u32)hotspot_header(walk, HS_COMPILED_ID);
    add_script_frame(walk, walk->sp, call >> HS_ADDRESS_BITS, HS_ADDRESS(call),
                     compilation * HS_KINDS + HS_COMPILED);
    return 0;
}

/* Adds the blob's method, and with `has_frame` those that are inlined at the frame's address. */
static __always_inline void hotspot_add_compiled(struct walk *walk, bool has_frame)
{
    struct hotspot_scratch *own = hotspot_scratch(walk);
    struct hotspot_scopes *scopes = &own->scopes;
    if (!has_frame) {
        scopes->count = 0;
    } else if (walk->is_interrupted) {
        hotspot_read_scopes(walk);
    } else {
        u64 key = mix(mix(own->vm.process, walk->ip), (u32)hotspot_header(walk, HS_COMPILED_ID));
        struct hotspot_scopes *known = bpf_map_lookup_elem(&hotspot_calls, &key);
        if (known) {
            *scopes = *known;
        } else {
            hotspot_read_scopes(walk);
            struct hotspot_scratch *stored = hotspot_scratch_to_store();
            if (stored)
                bpf_map_update_elem(&hotspot_calls, &key, &stored->scopes, BPF_ANY);
        }
    }
    if (scopes->count == 0) {
        u64 method = hotspot_header(walk, HS_COMPILED_METHOD);
        hotspot_add_call(walk, method | (u64)HS_NO_BYTECODE << HS_ADDRESS_BITS);
    }
    for (u32 index = 0; index < HS_MAX_SCOPES && index < scopes->count; index++)
        hotspot_add_call(walk, scopes->calls[index]);
}

static __always_inline bool hotspot_add_symbol(struct walk *walk, struct code_note *note,
                                               u64 symbol)
{
    u16 length = symbol ? hotspot_field(walk, symbol, HS_SYMBOL_LENGTH) : 0;
    return add_to_note(note, symbol + hotspot_scratch(walk)->vm.offsets[HS_SYMBOL_TEXT], length);
}

__noinline int hotspot_describe_method(struct walk *walk, struct code_note *note, u64 method)
{
    if (!walk || !note)
        return false;
    struct hotspot_layout *layout = hotspot_layout(walk);
    u64 body = hotspot_field(walk, method, HS_METHOD_BODY);
    u64 pool = hotspot_field(walk, body, HS_BODY_POOL);
    u64 class = hotspot_field(walk, pool, HS_POOL_CLASS);
    /* A method that an agent has replaced keeps its old pool, so this asks the class's own. */
    u64 class_pool = hotspot_field(walk, class, HS_CLASS_POOL);
    if (!class || hotspot_field(walk, class_pool, HS_POOL_CLASS) != class)
        return false;
    u64 constants = pool + layout->pool_size;
    u64 name = (u16)hotspot_field(walk, body, HS_BODY_NAME);
    u64 source = (u16)hotspot_field(walk, pool, HS_POOL_SOURCE);

    u64 code_size = (u16)hotspot_field(walk, body, HS_BODY_CODE_SIZE);
    u64 lines = body + layout->body_size + code_size;
    u64 line_bytes = body + 8 * (u64)(u32)hotspot_field(walk, body, HS_BODY_WORDS) - lines;
    if (!(hotspot_field(walk, body, HS_BODY_FLAGS) & HS_HAS_LINES))
        line_bytes = 0;
    if (line_bytes > HS_MAX_LINE_BYTES)
        line_bytes = HS_MAX_LINE_BYTES;
    note->numbers[HS_NOTE_VERSION] = layout->version;
    note->numbers[HS_NOTE_CODE_START] = body + layout->body_size;
    note->numbers[HS_NOTE_CODE_SIZE] = code_size;
    return hotspot_add_symbol(walk, note, hotspot_field(walk, class, HS_CLASS_NAME)) &&
           hotspot_add_symbol(walk, note, read_user(constants + 8 * name)) &&
           hotspot_add_symbol(walk, note, source ? read_user(constants + 8 * source) : 0) &&
           add_to_note(note, lines, line_bytes);
}

/* Puts the key of its note in the place of a frame's method, and leaves only the kind in `b`. */
static long hotspot_name_frame(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    struct script_frame *frame = &walk->script[WITHIN(index, MAX_SCRIPT_FRAMES)];
    struct hotspot_scratch *own = hotspot_scratch(walk);
    u64 address = frame->a;
    frame->a = mix(mix(own->vm.process, address), frame->b);
    frame->b %= HS_KINDS;
    own->methods_seen += frame->b != HS_STUB;
    own->methods_named += frame->b != HS_STUB;
    struct code_note *note = needs_note(frame->a) ? begin_note(frame->a) : NULL;
    if (!note)
        return 0;
    if (frame->b == HS_STUB) {
        if (add_to_note(note, address, address ? HS_STUB_NAME_SIZE : 0))
            finish_note(walk, note);
    } else if (hotspot_describe_method(walk, note, address)) {
        finish_note(walk, note);
    } else {
        own->methods_named--;
    }
    return 0;
}

__noinline int hotspot_finish(struct walk *walk)
{
    if (!walk)
        return 0;
    struct hotspot_scratch *own = hotspot_scratch(walk);
    own->methods_seen = own->methods_named = 0;
    bpf_loop(walk->script_count, hotspot_name_frame, &walk, 0);
    if (own->methods_seen > 0 && own->methods_named == 0)
        report_nonsense(walk, hotspot_layout(walk)->version, 0);
    return 0;
}
