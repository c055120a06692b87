// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* From a table to a rule, and from a rule to the caller. protocol/walk lays out a table, and
 * app/rule a rule.
 *
 * Tables come from the client and are not checked. Every index is masked and every loop is
 * bounded, so a bad one can do no more than lead its own recording's walks astray. */
#pragma once

#include "state.h"

#define CHUNKS 16
#define CHUNK_WORDS (1 << 20)
/* A chunk ends with the first words of the next, so that a header is always in one piece. */
#define OVERLAP_WORDS 1024
#define BLOCK_SIZE 1024

/* The words of a table's header. */
enum {
    TABLE_RUNTIME = 0,
    TABLE_ADDRESS_LESS_OFFSET = 2,
    TABLE_PARAMETERS = 4,
    TABLE_FIRST_BLOCK = TABLE_PARAMETERS + 2 * MAX_PARAMETERS,
    TABLE_BLOCK_COUNT,
    TABLE_ROWS,
    TABLE_RULES,
    TABLE_INDEX,
};

enum {
    RULE_UNKNOWN,
    RULE_FROM_SP,
    RULE_FROM_FP,
    RULE_REALIGNED,
    RULE_UNDESCRIBED,
    RULE_SIGNAL,
    RULE_OUTERMOST,
    RULE_FIBER_EXIT,
    RULE_FROM_REGISTER,
    RULE_RETURN_IN_REGISTER,
    RULE_PLT,
};

#define RULE_KIND(rule) ((rule) & 15)
#define RULE_OFFSET(rule, shift, width) (((s64)((rule) << (64 - (shift) - (width))) >> (64 - (width))) * 8)
#define RULE_CFA(rule) RULE_OFFSET(rule, 4, 26)
#define RULE_RETURN_ADDRESS(rule) RULE_OFFSET(rule, 30, 10)
#define RULE_BP(rule) RULE_OFFSET(rule, 40, 10)
#define RULE_BX(rule) RULE_OFFSET(rule, 50, 10)
#define RULE_REGISTER(rule) ((rule) >> 60)
#define OFFSET_LOST 8

/* DWARF's numbers. */
enum { AX, DX, CX, BX, SI, DI, BP, SP, R8 };

/* Where a signal's context has r8, and the order from there on. */
#define CONTEXT_REGISTERS 40
enum { CONTEXT_DI = 8, CONTEXT_SI, CONTEXT_BP, CONTEXT_BX, CONTEXT_DX, CONTEXT_AX, CONTEXT_CX,
       CONTEXT_SP, CONTEXT_IP, CONTEXT_LENGTH };

/* Tables lie end to end in chunks, which src/memory.rs adds as they are needed. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, CHUNKS);
    __type(key, u32);
    __array(values, struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(map_flags, BPF_F_MMAPABLE);
        __uint(max_entries, 1);
        /* Sizes and not types, or Linux 6.1 would refuse a chunk that was made without types. */
        __uint(key_size, sizeof(u32));
        __uint(value_size, sizeof(u32) * (CHUNK_WORDS + OVERLAP_WORDS));
    });
} tables SEC(".maps");

/* The words from `index` on, of which OVERLAP_WORDS can be read, or NULL. */
static __always_inline u32 *table_words(u32 index)
{
    u32 number = index / CHUNK_WORDS;
    u32 first = 0;
    void *chunk = bpf_map_lookup_elem(&tables, &number);
    u32 *words = chunk ? bpf_map_lookup_elem(chunk, &first) : NULL;
    return words ? &words[WITHIN(index, CHUNK_WORDS)] : NULL;
}

__noinline u32 table_word(u32 index)
{
    u32 *word = table_words(index);
    return word ? *word : 0;
}

/* Sets `walk->rule` to that of the last row at or before `offset`. */
__noinline int search_table(struct walk *walk, u32 table, u32 offset)
{
    u32 *header = table_words(table);
    if (!walk || !header)
        return 0;
    u32 block = offset / BLOCK_SIZE - header[TABLE_FIRST_BLOCK];
    walk->rule = RULE_UNDESCRIBED;
    if (block >= header[TABLE_BLOCK_COUNT])
        return 0;
    u32 bounds = table + TABLE_INDEX + block;
    u32 rows = table + header[TABLE_ROWS];
    /* The last row of the blocks before holds until this block's first. */
    u32 row = rows + table_word(bounds) - 1;
    u32 end = rows + table_word(bounds + 1);
    for (u32 step = BLOCK_SIZE; step > 0; step /= 2) {
        u32 later = row + step;
        if (later < end && table_word(later) % BLOCK_SIZE <= offset % BLOCK_SIZE)
            row = later;
    }
    u32 rule = table + header[TABLE_RULES] + 2 * (table_word(row) / BLOCK_SIZE);
    walk->rule = table_word(rule) | (u64)table_word(rule + 1) << 32;
    return 0;
}

/* Sets `walk->rule` for an address in `walk->mapping`. */
static __always_inline void find_rule(struct walk *walk, u64 address)
{
    struct mapping *mapping = &walk->mapping;
    u64 offset = address - mapping->start + mapping->file_offset;
    if (!mapping->table || offset >> 32) {
        walk->rule = mapping->is_file ? RULE_UNKNOWN : RULE_UNDESCRIBED;
        return;
    }
    u64 place = (u64)mapping->table << 32 | offset;
    struct cached_rule *cached = &walk->rules[WITHIN(offset ^ offset >> 9, CACHED_RULES)];
    if (cached->place != place) {
        search_table(walk, mapping->table, offset);
        cached->place = place;
        cached->rule = walk->rule;
    }
    walk->rule = cached->rule;
}

static __always_inline bool has_rule(struct walk *walk)
{
    return RULE_KIND(walk->rule) != RULE_UNKNOWN && RULE_KIND(walk->rule) != RULE_UNDESCRIBED;
}

static __always_inline void restore(struct walk *walk, u64 *value, u64 cfa, s64 offset)
{
    if (offset == OFFSET_LOST || (offset != 0 && !read_stack(walk, cfa + offset, value)))
        *value = 0;
}

/* The handler's frame is followed by the context of the code that the signal interrupted. */
__noinline int step_over_signal(struct walk *walk)
{
    if (!walk)
        return STEP_FAILED;
    u64 *context = walk->buffer;
    if (bpf_probe_read_user(context, 8 * CONTEXT_LENGTH, (void *)(walk->sp + CONTEXT_REGISTERS)))
        return STEP_FAILED;
    __builtin_memcpy(&walk->registers[R8], context, 8 * 8);
    walk->registers[AX] = context[CONTEXT_AX];
    walk->registers[DX] = context[CONTEXT_DX];
    walk->registers[CX] = context[CONTEXT_CX];
    walk->registers[SI] = context[CONTEXT_SI];
    walk->registers[DI] = context[CONTEXT_DI];
    walk->bx = walk->registers[BX] = context[CONTEXT_BX];
    walk->bp = walk->registers[BP] = context[CONTEXT_BP];
    walk->sp = walk->registers[SP] = context[CONTEXT_SP];
    walk->ip = context[CONTEXT_IP];
    return STEP_DONE;
}

/* For the rules that give the canonical frame address, which is the caller's stack pointer. */
__noinline int step_by_rule(struct walk *walk)
{
    if (!walk)
        return STEP_FAILED;
    u64 rule = walk->rule;
    u64 number = RULE_REGISTER(rule);
    u64 named = walk->is_interrupted ? walk->registers[WITHIN(number, 16)] : 0;
    u64 cfa = RULE_CFA(rule);
    switch (RULE_KIND(rule)) {
    case RULE_FROM_SP:
    case RULE_RETURN_IN_REGISTER:
        cfa += walk->sp;
        break;
    case RULE_FROM_FP:
        cfa += walk->bp;
        break;
    case RULE_FROM_REGISTER:
        cfa += number == BX ? walk->bx : named;
        break;
    case RULE_PLT:
        cfa += walk->sp + (walk->ip % 16 >= number ? 8 : 0);
        break;
    case RULE_REALIGNED:
        if (!read_stack(walk, walk->bp + cfa, &cfa) || !read_stack(walk, walk->bp, &walk->bp))
            return STEP_FAILED;
        break;
    default:
        return STEP_FAILED;
    }
    if (cfa < walk->sp)
        return STEP_FAILED;
    restore(walk, &walk->bx, cfa, RULE_BX(rule));
    restore(walk, &walk->bp, cfa, RULE_BP(rule));
    if (RULE_KIND(rule) == RULE_RETURN_IN_REGISTER) {
        if (!named)
            return STEP_FAILED;
        walk->ip = named;
    } else if (!read_stack(walk, cfa + RULE_RETURN_ADDRESS(rule), &walk->ip)) {
        return STEP_FAILED;
    }
    walk->sp = cfa;
    /* Many fiber libraries end a stack so. */
    return walk->ip == 0 ? STEP_ROOT : STEP_DONE;
}

__noinline int step_by_frame_pointer(struct walk *walk)
{
    u64 bp, ip;
    if (!walk || walk->bp < walk->sp || !read_stack(walk, walk->bp, &bp) ||
        !read_stack(walk, walk->bp + 8, &ip) || ip == 0)
        return STEP_FAILED;
    walk->sp = walk->bp + 16;
    walk->ip = ip;
    walk->bp = bp;
    walk->bx = 0;
    return STEP_DONE;
}

/* Whether a call instruction ends at `address`, as one does at any return address. */
__noinline int follows_call(u64 address)
{
    u8 code[8];
    if (bpf_probe_read_user(code, sizeof(code), (void *)(address - sizeof(code))))
        return false;
    if (code[3] == 0xe8)
        return true;
    /* An indirect call is 0xff, and then a byte with 2 in its middle bits that gives the length. */
    for (u32 start = 1; start < 7; start++) {
        u32 mode = code[start + 1] >> 6;
        u32 base = code[start + 1] & 7;
        if (code[start] != 0xff || (code[start + 1] & 0x38) != 0x10)
            continue;
        u32 length = 2 + (mode != 3 && base == 4);
        length += mode == 1 ? 1 : (mode == 2 || (mode == 0 && base == 5)) ? 4 : 0;
        if (start + length == sizeof(code))
            return true;
    }
    return false;
}

/* Code without rules that has not made its frame, or makes none, still has its return address on
 * top of the stack, or just under the frame pointer that it has pushed. */
__noinline int step_from_bare_leaf(struct walk *walk)
{
    u64 top;
    if (!walk || !walk->is_interrupted || walk->bp == walk->sp || !read_stack(walk, walk->sp, &top))
        return STEP_DECLINED;
    u64 slot = walk->sp + (top == walk->bp ? 8 : 0);
    if (!read_stack(walk, slot, &top) || !follows_call(top))
        return STEP_DECLINED;
    walk->ip = top;
    walk->sp = slot + 8;
    return STEP_DONE;
}
