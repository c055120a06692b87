// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Steps through HotSpot's generated code. The interpreter and most stubs keep a frame pointer.
 * Compiled methods do not, but their frames have one size, which is in the header of their blob.
 * Whatever calls a method is generated too, so a step that leads elsewhere has failed. */
#pragma once

#include "hotspot_names.h"
#include "rules.h"

/* Offsets from an interpreted frame's pointer. */
#define HS_FRAME_CALLER_SP (-8)
#define HS_FRAME_METHOD (-24)
#define HS_FRAME_MIRROR (-32)
#define HS_FRAME_BYTECODE (-64)
/* The register with the bytecode's address. On the way into a method, it has the caller's sp. */
#define HS_BYTECODE_REGISTER 13
#define HS_MAX_ENTRY_FRAME 4096
/* How "I2C/C2I adapters" begins. */
#define HS_ADAPTER_NAME 0x2f433249

static __always_inline bool hotspot_is_return(struct walk *walk, u64 address)
{
    if (hotspot_heap_of(walk, address) < 0)
        return false;
    /* The interpreter pushes its return addresses itself. */
    return hotspot_is_interpreter(walk, address) || follows_call(address);
}

static __always_inline enum step hotspot_go_to(struct walk *walk, u64 ip, u64 sp, u64 bp)
{
    walk->ip = ip;
    walk->sp = sp;
    walk->bp = bp;
    walk->bx = 0;
    return STEP_DONE;
}

/* Leaves a frame whose return address is in `slot`. The caller's bp may have been saved below. */
__noinline int hotspot_return(struct walk *walk, u64 slot, u32 has_saved_bp)
{
    u64 ip;
    if (!walk || slot < walk->sp || !read_stack(walk, slot, &ip))
        return STEP_FAILED;
    /* Without a frame, only the look of the word says that it is a return address. */
    if (walk->is_interrupted ? !hotspot_is_return(walk, ip) : hotspot_heap_of(walk, ip) < 0)
        return STEP_FAILED;
    u64 bp = walk->bp;
    if (has_saved_bp && !read_stack(walk, slot - 8, &bp))
        return STEP_FAILED;
    return hotspot_go_to(walk, ip, slot + 8, bp);
}

static __always_inline bool hotspot_is_entering(struct walk *walk)
{
    return walk->is_interrupted &&
           walk->registers[HS_BYTECODE_REGISTER] - walk->sp < HS_MAX_ENTRY_FRAME;
}

/* While arguments and local variables are laid out, the return address is kept in ax. */
__noinline int hotspot_step_from_entry(struct walk *walk)
{
    if (!walk)
        return STEP_FAILED;
    u64 caller_sp = walk->registers[HS_BYTECODE_REGISTER];
    bool has_frame = walk->bp >= walk->sp && walk->bp < caller_sp;
    if (hotspot_return(walk, has_frame ? walk->bp + 8 : walk->sp, has_frame) == STEP_DONE)
        return hotspot_go_to(walk, walk->ip, caller_sp, walk->bp);
    if (has_frame || !hotspot_is_return(walk, walk->registers[AX]))
        return STEP_FAILED;
    return hotspot_go_to(walk, walk->registers[AX], caller_sp, walk->bp);
}

static __always_inline enum step hotspot_step_interpreted(struct walk *walk)
{
    u64 sp = walk->sp, bp = walk->bp, bx = walk->bx;
    /* A method on its way in is in bx. Without its mirror, its note is good for this walk only. */
    if (hotspot_is_entering(walk) && hotspot_step_from_entry(walk) == STEP_DONE) {
        add_script_frame(walk, sp, 0, bx, bpf_ktime_get_ns() * HS_KINDS + HS_INTERPRETED);
        return STEP_DONE;
    }
    u64 caller_sp, method, mirror, bytecode;
    if (!read_stack(walk, bp + HS_FRAME_CALLER_SP, &caller_sp) || caller_sp <= bp ||
        !read_stack(walk, bp + HS_FRAME_METHOD, &method) ||
        !read_stack(walk, bp + HS_FRAME_MIRROR, &mirror) ||
        !read_stack(walk, bp + HS_FRAME_BYTECODE, &bytecode))
        return STEP_FAILED;
    if (walk->is_interrupted)
        bytecode = walk->registers[HS_BYTECODE_REGISTER];
    if (bp + HS_FRAME_MIRROR < sp) {
        method = bx;
        mirror = bpf_ktime_get_ns();
    }
    if (hotspot_return(walk, bp + 8, true) != STEP_DONE)
        return STEP_FAILED;
    add_script_frame(walk, sp, bytecode, method, mirror * HS_KINDS + HS_INTERPRETED);
    /* The caller's stack has been extended for arguments and local variables. */
    walk->sp = caller_sp;
    return STEP_DONE;
}

enum hotspot_progress { HS_NO_FRAME, HS_BP_PUSHED, HS_BP_UNSAVED, HS_WHOLE_FRAME };

/* How much of its frame an interrupted method has, by the instruction that is next. */
__noinline int hotspot_frame_progress(struct walk *walk)
{
    if (!walk)
        return HS_WHOLE_FRAME;
    u64 start = hotspot_code_start(walk);
    u64 entry = hotspot_header(walk, HS_COMPILED_ENTRY);
    if (hotspot_layout(walk)->has_data_apart)
        entry = start + (u16)entry;
    u32 next = read_user(walk->ip) & 0xffffff;
    if (walk->ip <= entry)
        return HS_NO_FRAME;
    if (walk->ip < start + (__s16)hotspot_header(walk, HS_BLOB_PROLOGUE_END)) {
        /* push %rbp; mov %eax,N(%rsp) */
        if ((u8)next == 0x55 || next == 0x248489)
            return HS_NO_FRAME;
        /* sub $N,%rsp; mov %rsp,%rbp */
        if (next == 0xec8348 || next == 0xec8148 || next == 0xec8b48 || next == 0xe58948)
            return HS_BP_PUSHED;
        /* mov %rbp,N(%rsp) */
        if (next == 0x6c8948 || next == 0xac8948)
            return HS_BP_UNSAVED;
    }
    /* A method ends with: pop %rbp; cmp N(%r15),%rsp; ja; ret. The comparison has two lengths. */
    u64 before = read_user(walk->ip - 8);
    bool follows_poll =
        (before >> 8 & 0xffffff) == 0xa73b49 || (before >> 32 & 0xffffff) == 0x673b49;
    if ((u8)next == 0x5d)
        return HS_BP_PUSHED;
    if ((u8)next == 0xc3 || follows_poll || (before >> 56 == 0x5d && (u16)next == 0x3b49))
        return HS_NO_FRAME;
    return HS_WHOLE_FRAME;
}

static __always_inline enum step hotspot_step_compiled(struct walk *walk, u32 frame_words)
{
    u32 progress = walk->is_interrupted ? hotspot_frame_progress(walk) : HS_WHOLE_FRAME;
    hotspot_add_compiled(walk, progress == HS_WHOLE_FRAME);
    if (progress == HS_NO_FRAME || frame_words == 0)
        return hotspot_return(walk, walk->sp, false);
    if (progress == HS_BP_PUSHED)
        return hotspot_return(walk, walk->sp + 8, true);
    u64 slot = walk->sp + 8 * (u64)frame_words - 8;
    if (hotspot_return(walk, slot, progress == HS_WHOLE_FRAME) == STEP_DONE)
        return STEP_DONE;
    /* The ways out for exceptions and safepoints have left the frame too. */
    return walk->is_interrupted ? hotspot_return(walk, walk->sp, false) : STEP_FAILED;
}

static __always_inline enum step hotspot_step_stub(struct walk *walk, u32 frame_words)
{
    u64 name = hotspot_header(walk, HS_BLOB_NAME);
    add_script_frame(walk, walk->sp, 0, name, HS_STUB);
    if (hotspot_is_entering(walk) && (u32)read_user(name) == HS_ADAPTER_NAME)
        return hotspot_step_from_entry(walk);
    if (walk->is_interrupted && hotspot_return(walk, walk->sp, false) == STEP_DONE)
        return STEP_DONE;
    u64 top;
    if (walk->is_interrupted && read_stack(walk, walk->sp, &top) && top == walk->bp &&
        hotspot_return(walk, walk->sp + 8, true) == STEP_DONE)
        return STEP_DONE;
    u64 slot = walk->sp + 8 * (u64)frame_words - 8;
    if (frame_words > 0 && hotspot_return(walk, slot, true) == STEP_DONE)
        return STEP_DONE;
    bool has_frame = walk->bp - walk->sp < HS_MAX_ENTRY_FRAME;
    if (has_frame && hotspot_return(walk, walk->bp + 8, true) == STEP_DONE)
        return STEP_DONE;
    /* The barrier at a method's entry pushes a word before it makes its frame. */
    if (has_frame && read_stack(walk, walk->bp, &top) &&
        hotspot_return(walk, walk->bp + 16, false) == STEP_DONE)
        return hotspot_go_to(walk, walk->ip, walk->sp, top);
    /* The JVM itself calls some stubs. */
    if (step_from_bare_leaf(walk) == STEP_DONE)
        return STEP_DONE;
    return walk->is_interrupted && walk->bp == walk->sp ? step_by_frame_pointer(walk) : STEP_FAILED;
}

__noinline int hotspot_step(struct walk *walk)
{
    if (!walk || walk->mapping.is_file || !hotspot_prepare(walk))
        return STEP_DECLINED;
    if (hotspot_is_interpreter(walk, walk->ip))
        return hotspot_step_interpreted(walk);
    if (walk->ip == hotspot_scratch(walk)->vm.call_stub_return) {
        add_script_frame(walk, walk->sp, 0, 0, HS_STUB);
        return step_by_frame_pointer(walk);
    }
    int heap = hotspot_heap_of(walk, walk->ip);
    if (heap < 0)
        return STEP_DECLINED;
    if (!hotspot_find_blob(walk, heap))
        return STEP_FAILED;
    s32 frame_words = hotspot_header(walk, HS_BLOB_FRAME_WORDS);
    frame_words = frame_words > 0 ? frame_words : 0;
    if ((u16)hotspot_header(walk, HS_BLOB_HEADER_SIZE) == hotspot_layout(walk)->compiled_size)
        return hotspot_step_compiled(walk, frame_words);
    return hotspot_step_stub(walk, frame_words);
}
