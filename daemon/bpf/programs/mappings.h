// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* From an address to its mapping, and to the table of the file that is mapped.
 *
 * `bpf_find_vma` works only once in an interrupt, so this descends the process's maple tree itself.
 * It takes no lock. If the tree changes meanwhile, what it finds does not hold the address. */
#pragma once

#include "state.h"

#define VM_EXEC 4
#define PAGE_SHIFT 12
#define VDSO_KEY 1

/* A node is aligned to its size, and a pointer to it has its type in these bits. */
#define NODE_SIZE 256
#define NODE_TYPE(pointer) ((pointer) >> 3 & 15)
#define NODE_LEAF 1
#define NODE_WITH_GAPS 3
#define MAX_TREE_HEIGHT 8
/* After the parent come the pivots, and then one more slot than those. */
#define PIVOTS 15
#define PIVOTS_WITH_GAPS 9

/* From a file's key to where its table starts. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, u64);
    __type(value, u32);
} table_starts SEC(".maps");

static __always_inline bool nodes_are_as_expected(void)
{
    struct maple_range_64 *plain = 0;
    struct maple_arange_64 *with_gaps = 0;
    return bpf_core_field_offset(plain->pivot) == 8 &&
           bpf_core_field_offset(plain->slot) == 8 * (1 + PIVOTS) &&
           bpf_core_field_offset(with_gaps->pivot) == 8 &&
           bpf_core_field_offset(with_gaps->slot) == 8 * (1 + PIVOTS_WITH_GAPS);
}

/* The word of the node in the buffer that leads towards `address`. A pivot is the last address of
 * its slot, and unused ones are 0. */
__noinline int slot_towards(struct walk *walk, u64 address, u32 pivots)
{
    if (!walk)
        return 0;
    u32 slot = 0;
    for (; slot < PIVOTS && slot < pivots; slot++) {
        u64 pivot = walk->buffer[1 + slot];
        if (pivot >= address || (pivot == 0 && slot > 0))
            break;
    }
    return 1 + pivots + slot;
}

static __always_inline struct vm_area_struct *find_area(struct walk *walk, u64 address)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    u64 entry = (u64)BPF_CORE_READ(task, mm, mm_mt.ma_root);
    for (int level = 0; level < MAX_TREE_HEIGHT; level++) {
        u32 type = NODE_TYPE(entry);
        if (bpf_probe_read_kernel(walk->buffer, NODE_SIZE, (void *)(entry & -NODE_SIZE)))
            return 0;
        u32 pivots = type == NODE_WITH_GAPS ? PIVOTS_WITH_GAPS : PIVOTS;
        entry = walk->buffer[WITHIN(slot_towards(walk, address, pivots), 32)];
        if (type == NODE_LEAF)
            return (struct vm_area_struct *)entry;
    }
    return 0;
}

static __always_inline u64 mix(u64 hash, u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static __always_inline u64 modification_time(struct inode *inode)
{
    struct inode___until_6_10 *older = (void *)inode;
    struct inode___until_6_6 *oldest = (void *)inode;
    if (bpf_core_field_exists(oldest->i_mtime))
        return BPF_CORE_READ(oldest, i_mtime.tv_sec) << 30 | BPF_CORE_READ(oldest, i_mtime.tv_nsec);
    if (bpf_core_field_exists(older->__i_mtime))
        return BPF_CORE_READ(older, __i_mtime.tv_sec) << 30 |
               BPF_CORE_READ(older, __i_mtime.tv_nsec);
    return BPF_CORE_READ(inode, i_mtime_sec) << 30 | BPF_CORE_READ(inode, i_mtime_nsec);
}

/* Stays the same when the file is renamed or deleted, and changes when it is rewritten. */
static __always_inline u64 file_key(struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    u64 key = mix(0, (u64)BPF_CORE_READ(inode, i_sb, s_dev) << 32 |
                         BPF_CORE_READ(inode, i_generation));
    key = mix(key, BPF_CORE_READ(inode, i_ino));
    key = mix(key, BPF_CORE_READ(inode, i_size));
    return mix(key, modification_time(inode));
}

__noinline int look_up_mapping(struct walk *walk, u64 address)
{
    if (!walk)
        return false;
    struct vm_area_struct *area = find_area(walk, address);
    struct mapping *mapping = &walk->mapping;
    mapping->start = BPF_CORE_READ(area, vm_start);
    mapping->end = BPF_CORE_READ(area, vm_end);
    if (address < mapping->start || address >= mapping->end ||
        !(BPF_CORE_READ(area, vm_flags) & VM_EXEC))
        return false;

    struct task_struct *task = (void *)bpf_get_current_task();
    struct file *file = BPF_CORE_READ(area, vm_file);
    u64 key = 0;
    mapping->file_offset = 0;
    if (file) {
        key = file_key(file);
        mapping->file_offset = BPF_CORE_READ(area, vm_pgoff) << PAGE_SHIFT;
    } else if (mapping->start == (u64)BPF_CORE_READ(task, mm, context.vdso)) {
        key = VDSO_KEY;
    }
    u32 *table = bpf_map_lookup_elem(&table_starts, &key);
    mapping->table = table ? *table : 0;
    mapping->is_file = key != 0;
    return true;
}

/* Sets `walk->mapping`, if the address is executable. */
__noinline int find_mapping(struct walk *walk, u64 address)
{
    if (!walk)
        return false;
    for (u32 index = 0; index < RECENT_MAPPINGS && index < walk->recent_count; index++) {
        struct mapping *recent = &walk->recent[index];
        if (address - recent->start < recent->end - recent->start) {
            walk->mapping = *recent;
            return true;
        }
    }
    if (!look_up_mapping(walk, address))
        return false;
    walk->recent[WITHIN(walk->recent_count++, RECENT_MAPPINGS)] = walk->mapping;
    return true;
}
