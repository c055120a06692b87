// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* SpiderMonkey's frames, and so those of GJS.
 *
 * Each entry into JavaScript leaves an activation on the native stack, and the thread's JSContext
 * lists them. That of the interpreter leads to its frames on the heap. Generated code has its frames
 * on the native stack, each under a header:
 *
 *     return address, descriptor, and for JavaScript the function or script that was called
 *
 * The descriptor gives the kind of the caller's frame. Up to version 102 it also gives that frame's
 * size, since there are no frame pointers. */
#pragma once

#include "notes.h"
#include "rules.h"

#define MOZ_MAX_ACTIVATIONS 256
#define MOZ_MAX_NAME 512
#define MOZ_MAX_FILE 1024
/* How many words of how many frames may be taken for the context, in one walk. */
#define MOZ_CANDIDATES 16
#define MOZ_SEARCHED_FRAMES 8
#define MOZ_MAX_FRAME_WORDS 96
#define MOZ_MAX_NATIVE_STACK (1 << 20)
/* All generated code lies in one region of this size. */
#define MOZ_CODE_REGION (1ull << 31)
/* What the entry from C++ has pushed after its frame pointer. */
#define MOZ_ENTRY_SAVED 48

/* Words of objects, which are the same in all versions that are read. */
enum { MOZ_CONTEXT = 0, MOZ_OUTER = 2, MOZ_KIND = 13, MOZ_EXIT_FRAME = 14, MOZ_INNERMOST = 16,
       MOZ_OUTERMOST, MOZ_ACTIVATION_WORDS };
enum { MOZ_FRAME_FLAGS = 0, MOZ_FRAME_SCRIPT = 1, MOZ_FRAME_CALLER = 5, MOZ_FRAME_WORDS };
enum { MOZ_CODE = 0, MOZ_FUNCTION = 2, MOZ_SOURCE = 3, MOZ_LINE = 6, MOZ_SCRIPT_WORDS };
enum { MOZ_FUNCTION_SCRIPT = 5, MOZ_FUNCTION_NAME = 6, MOZ_SOURCE_PRIVATE = 3, MOZ_CODE_SIZES = 2 };

enum { MOZ_ION, MOZ_BASELINE, MOZ_STUB, MOZ_ENTRY, MOZ_LAST_KIND = 11, MOZ_UNKNOWN = 16 };
#define MOZ_HEADER_WORDS(descriptor) ((descriptor) >> 4 & 7)
#define MOZ_FUNCTION_HEADER 4
#define MOZ_MOVED_TO_JIT 0x100
#define MOZ_TOKEN_OF_SCRIPT 2
#define MOZ_VALUE_BITS 47
#define MOZ_STRING_TAG 0x1fff6
/* A name is an atom, unless the collector is moving it. */
#define MOZ_IS_ATOM(flags) (((flags) & 15) == 8)
#define MOZ_INLINE_CHARACTERS 0x40

/* From spidermonkey.rs. */
struct moz {
    u64 version, has_frame_pointers, binary_size, context_activation, source_file, latin1_flag;
};

struct moz_walk {
    u64 has_begun, has_failed, process, searched_frames;
    /* The innermost activation that has not been passed, and a frame of it. */
    u64 activation, frame;
    /* Of the native frame in hand, where the one before has told. */
    u64 kind, header;
    u64 last_script, key;
    u64 words[MOZ_ACTIVATION_WORDS];
    u64 script[MOZ_SCRIPT_WORDS];
};

/* From a thread to its JSContext. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 512);
    __type(key, u64);
    __type(value, u64);
} moz_contexts SEC(".maps");

#define MOZ_STATE(walk)                                 \
    struct moz *moz = (struct moz *)(walk)->parameters; \
    struct moz_walk *own = (struct moz_walk *)(walk)->scratch

/* Adds a frame, if `script` is one. The client has its first line, and not the present one. */
__noinline int moz_add_script(struct walk *walk, u64 script, u64 stack_address)
{
    if (!walk || !script)
        return false;
    MOZ_STATE(walk);
    if (script == own->last_script)
        goto known;
    own->last_script = 0;
    if (bpf_probe_read_user(own->script, sizeof(own->script), (void *)script))
        return false;
    u64 function[2] = {}, atom[3] = {}, name = 0;
    if (own->script[MOZ_FUNCTION]) {
        bpf_probe_read_user(function, sizeof(function),
                            (void *)(own->script[MOZ_FUNCTION] + 8 * MOZ_FUNCTION_SCRIPT));
        if (function[0] != script)
            return false;
    }
    if (function[1] >> MOZ_VALUE_BITS == MOZ_STRING_TAG) {
        name = function[1] & ((1ull << MOZ_VALUE_BITS) - 1);
        if (bpf_probe_read_user(atom, sizeof(atom), (void *)name) || !MOZ_IS_ATOM(atom[0]))
            return false;
    }
    u64 key = mix(mix(mix(own->process, script), own->script[MOZ_SOURCE]), own->script[MOZ_LINE]);
    own->key = mix(mix(mix(key, atom[0]), atom[1]), atom[2]);

    if (needs_note(own->key)) {
        u64 source = read_user(own->script[MOZ_SOURCE] + 8 * MOZ_SOURCE_PRIVATE);
        u64 file = read_user(source + moz->source_file);
        u64 file_size = read_user(file + 8);
        u64 width = atom[0] & moz->latin1_flag ? 1 : 2;
        u64 size = (atom[0] >> 32) * width;
        struct code_note *note = begin_note(own->key);
        if (!note || file_size == 0 || file_size > MOZ_MAX_FILE)
            return false;
        note->numbers[0] = own->script[MOZ_FUNCTION] != 0;
        note->numbers[1] = (u32)own->script[MOZ_LINE];
        note->numbers[2] = width;
        u64 characters = atom[0] & MOZ_INLINE_CHARACTERS ? name + 8 : atom[1];
        if (!add_to_note(note, read_user(file), file_size) ||
            (size && !add_to_note(note, characters, size < MOZ_MAX_NAME ? size : MOZ_MAX_NAME)) ||
            !finish_note(walk, note))
            return false;
    }
    own->last_script = script;
known:
    add_script_frame(walk, stack_address, 0, own->key, 0);
    return true;
}

static long moz_next_interpreted(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    struct moz_walk *own = (struct moz_walk *)walk->scratch;
    u64 frame[MOZ_FRAME_WORDS];
    if (bpf_probe_read_user(frame, sizeof(frame), (void *)own->frame))
        return 1;
    if (!(frame[MOZ_FRAME_FLAGS] & MOZ_MOVED_TO_JIT) &&
        !moz_add_script(walk, frame[MOZ_FRAME_SCRIPT], own->activation)) {
        own->has_failed = true;
        return 1;
    }
    bool is_last = own->frame == own->words[MOZ_OUTERMOST];
    own->frame = frame[MOZ_FRAME_CALLER];
    return is_last;
}

/* Makes `activation` the next one, if it belongs to `context` and lies above the one before. */
static __always_inline void moz_load_activation(struct moz_walk *own, u64 context, u64 activation)
{
    bpf_probe_read_user(own->words, sizeof(own->words), (void *)activation);
    bool is_sound = own->words[MOZ_CONTEXT] == context && activation > own->activation;
    own->activation = is_sound ? activation : 0;
}

static long moz_next_activation(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    struct moz_walk *own = (struct moz_walk *)walk->scratch;
    if (!own->activation || own->activation >= walk->sp)
        return 1;
    own->frame = own->words[MOZ_INNERMOST];
    if (own->words[MOZ_KIND] >> 32 == 0)
        bpf_loop(MAX_SCRIPT_FRAMES + 1, moz_next_interpreted, &walk, 0);
    moz_load_activation(own, own->words[MOZ_CONTEXT], own->words[MOZ_OUTER]);
    return 0;
}

static __always_inline u64 moz_thread_key(struct moz_walk *own)
{
    return mix(own->process, bpf_get_current_pid_tgid());
}

/* Nearly every function of the engine is given the context, and no symbol leads to it. It shows in
 * that it points to an activation on this stack, which points back. */
static long moz_try_context(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    MOZ_STATE(walk);
    u64 context;
    if (!read_stack(walk, walk->sp + 8 * index, &context) || context % 8 || context < 4096)
        return 0;
    u64 activation = read_user(context + moz->context_activation);
    if (activation - walk->registers[SP] > MOZ_MAX_NATIVE_STACK || read_user(activation) != context)
        return 0;
    u64 thread_key = moz_thread_key(own);
    bpf_map_update_elem(&moz_contexts, &thread_key, &context, BPF_ANY);
    moz_load_activation(own, context, activation);
    own->searched_frames = MOZ_SEARCHED_FRAMES;
    return 1;
}

/* Adds the interpreted frames of the activations below the frame in hand. */
__noinline int moz_pass_activations(struct walk *walk)
{
    if (!walk)
        return 0;
    MOZ_STATE(walk);
    if (!own->has_begun) {
        own->has_begun = true;
        own->kind = MOZ_UNKNOWN;
        own->process = process_key();
        u64 thread_key = moz_thread_key(own);
        u64 *context = bpf_map_lookup_elem(&moz_contexts, &thread_key);
        if (context)
            moz_load_activation(own, *context, read_user(*context + moz->context_activation));
        own->searched_frames = own->activation ? MOZ_SEARCHED_FRAMES : 0;
    }
    if (own->searched_frames < MOZ_SEARCHED_FRAMES &&
        walk->ip - walk->runtime_base < moz->binary_size) {
        own->searched_frames++;
        bpf_loop(MOZ_CANDIDATES, moz_try_context, &walk, 0);
    }
    bpf_loop(MOZ_MAX_ACTIVATIONS, moz_next_activation, &walk, 0);
    return 0;
}

/* Gives the descriptor of the header at an address, or -1 if there is none. */
__noinline int moz_descriptor(struct walk *walk, u64 header)
{
    u64 caller, descriptor;
    if (!walk || !read_stack(walk, header, &caller) || !read_stack(walk, header + 8, &descriptor) ||
        caller - walk->ip + MOZ_CODE_REGION > 2 * MOZ_CODE_REGION || descriptor >> 24 ||
        (descriptor & 15) > MOZ_LAST_KIND)
        return -1;
    struct moz *moz = (struct moz *)walk->parameters;
    u64 words = MOZ_HEADER_WORDS(descriptor);
    if (!moz->has_frame_pointers && (words < 2 || words > MOZ_FUNCTION_HEADER || (descriptor >> 8) % 8))
        return -1;
    return descriptor;
}

static __always_inline u64 moz_next_header(u64 header, u64 descriptor)
{
    return header + 8 * MOZ_HEADER_WORDS(descriptor) + (descriptor >> 8);
}

/* Without frame pointers, nothing says how large the innermost frame is. */
static long moz_try_header(u64 index, struct walk **state)
{
    struct walk *walk = *state;
    struct moz_walk *own = (struct moz_walk *)walk->scratch;
    u64 header = walk->sp + 8 * index;
    int descriptor = moz_descriptor(walk, header);
    if (descriptor < 0 || ((descriptor & 15) != MOZ_ENTRY &&
                           moz_descriptor(walk, moz_next_header(header, descriptor)) < 0))
        return 0;
    own->header = header;
    return 1;
}

/* The script that a frame runs, or 0. No callee has told the kind of the innermost frame, so that
 * one must show that it runs what its header seems to say. */
__noinline u64 moz_script_of_frame(struct walk *walk, u64 header, u32 descriptor)
{
    u64 token;
    if (!walk || !read_stack(walk, header + 16, &token))
        return 0;
    MOZ_STATE(walk);
    u64 script = token & ~3;
    if (!(token & MOZ_TOKEN_OF_SCRIPT))
        script = read_user(script + 8 * MOZ_FUNCTION_SCRIPT);
    if (own->kind != MOZ_UNKNOWN)
        return own->kind <= MOZ_BASELINE ? script : 0;
    /* A call into C++ can have a function as its argument. Its descriptor counts no arguments, and
     * the activation points to it, though also after it has returned. */
    if (moz->has_frame_pointers) {
        bool may_be_exit = own->activation && own->words[MOZ_EXIT_FRAME] == walk->bp;
        return may_be_exit && descriptor < 16 ? 0 : script;
    }
    if (MOZ_HEADER_WORDS(descriptor) != MOZ_FUNCTION_HEADER)
        return 0;
    /* What looks like a header may be left from an earlier call. Baseline code keeps a pointer to
     * its own, and the size of other code is in an object that the word before it points to. */
    u64 code = read_user(script + 8 * MOZ_CODE);
    u64 size = read_user(read_user(code - 8) + 8 * MOZ_CODE_SIZES) >> 32;
    return walk->bp + 8 == header || walk->ip - code < size ? script : 0;
}

__noinline int moz_step(struct walk *walk)
{
    if (!walk)
        return STEP_FAILED;
    MOZ_STATE(walk);
    moz_pass_activations(walk);
    if (walk->mapping.is_file) {
        own->kind = MOZ_UNKNOWN;
        return STEP_DECLINED;
    }
    if (own->kind == MOZ_ENTRY) {
        own->kind = MOZ_UNKNOWN;
        if (!moz->has_frame_pointers)
            walk->bp = own->header + MOZ_ENTRY_SAVED;
        walk->depth -= walk->depth > 1;
        return step_by_frame_pointer(walk);
    }
    if (moz->has_frame_pointers) {
        own->header = walk->bp + 8;
    } else if (own->kind == MOZ_UNKNOWN) {
        own->header = 0;
        bpf_loop(MOZ_MAX_FRAME_WORDS, moz_try_header, &walk, 0);
    }
    u64 header = own->header;
    int descriptor = header >= walk->sp ? moz_descriptor(walk, header) : -1;
    if (descriptor < 0) {
        own->kind = MOZ_UNKNOWN;
        return STEP_DECLINED;
    }
    /* Stubs and adapters are no functions: their time is their caller's. */
    bool is_named = moz_add_script(walk, moz_script_of_frame(walk, header, descriptor), walk->sp);
    own->has_failed |= !is_named && own->kind <= MOZ_BASELINE;
    bool may_be_function = own->kind == MOZ_UNKNOWN && !moz->has_frame_pointers &&
                           MOZ_HEADER_WORDS(descriptor) == MOZ_FUNCTION_HEADER;
    if (!is_named && !may_be_function && own->kind > MOZ_BASELINE)
        walk->depth--;
    own->kind = descriptor & 15;
    if (moz->has_frame_pointers)
        return step_by_frame_pointer(walk);
    own->header = moz_next_header(header, descriptor);
    walk->sp = header + 16;
    walk->bp = walk->bx = 0;
    return read_stack(walk, header, &walk->ip) ? STEP_DONE : STEP_FAILED;
}

static __always_inline void moz_finish(struct walk *walk)
{
    MOZ_STATE(walk);
    /* Where the native walk was cut short, the interpreter's frames are still known. */
    walk->sp = -1;
    moz_pass_activations(walk);
    if (own->has_failed && walk->script_count == 0)
        report_nonsense(walk, moz->version, 0);
}
