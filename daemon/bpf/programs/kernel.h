// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the programs know of the kernel. Its structures list only the fields that are used, and
 * the loader finds where the running kernel has them. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel keeps the helpers that read memory for programs under the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

/* `index` within an array whose length is a power of two. The barrier keeps the compiler from
 * moving the mask to where the verifier loses track of it. */
#define WITHIN(index, length)               \
    ({                                      \
        u64 masked_ = (index);              \
        asm volatile("" : "+r"(masked_));   \
        masked_ & ((length) - 1);           \
    })

/* The layout is part of the kernel's interface. */
struct pt_regs {
    u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    u64 orig_ax, ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct timespec64 {
    s64 tv_sec;
    long tv_nsec;
};

struct super_block {
    u32 s_dev;
};

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
    unsigned long i_ino;
    s64 i_size;
    u32 i_generation;
    /* Since Linux 6.11. */
    s64 i_mtime_sec;
    u32 i_mtime_nsec;
};

struct inode___until_6_10 {
    struct timespec64 __i_mtime;
};

struct inode___until_6_6 {
    struct timespec64 i_mtime;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    void *private_data;
    struct inode *f_inode;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    unsigned long vm_flags;
    unsigned long vm_pgoff;
    struct file *vm_file;
};

struct maple_tree {
    void *ma_root;
};

struct maple_range_64 {
    unsigned long pivot[1];
    void *slot[1];
};

struct maple_arange_64 {
    unsigned long pivot[1];
    void *slot[1];
};

typedef struct {
    void *vdso;
} mm_context_t;

struct mm_struct {
    struct file *exe_file;
    struct maple_tree mm_mt;
    mm_context_t context;
    unsigned long start_stack;
};

struct sched_info {
    unsigned long long run_delay;
};

struct thread_struct {
    unsigned long fsbase;
};

struct upid {
    int nr;
    void *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct thread_info {
    u32 status;
};

struct task_struct {
    u64 start_time;
    u64 self_exec_id;
    struct thread_struct thread;
    struct thread_info thread_info;
    struct task_struct *real_parent;
    struct fs_struct *fs;
    struct files_struct *files;
    struct css_set *cgroups;
    unsigned int flags;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct sched_info sched_info;
};

struct perf_event_attr {
    u64 sig_data;
};

struct perf_event {
    struct perf_event_attr attr;
    struct perf_event *parent;
    u64 id;
};

struct bpf_perf_event_data_kern {
    struct pt_regs *regs;
    struct perf_event *event;
};

#pragma clang attribute pop

struct settings {
    /* The client reads walks. */
    u32 is_enabled;
    /* Every walk comes with a copy of the stack, so that the client can check it. */
    u32 keeps_copies;
    /* The collector's pid namespace, and how deeply it is nested. */
    u64 pid_namespace;
    u64 pid_level;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct settings);
} settings SEC(".maps");

static __always_inline struct settings *get_settings(void)
{
    u32 first = 0;
    return bpf_map_lookup_elem(&settings, &first);
}

static __always_inline struct upid *id_at_level(struct pid *pid, u64 level)
{
    u64 first = (u64)pid + bpf_core_field_offset(pid->numbers);
    return (struct upid *)(first + level * bpf_core_type_size(struct upid));
}

/* A thread's id as the collector sees it, or 0 if it cannot. */
static __always_inline u32 visible_id(struct task_struct *task)
{
    struct settings *own = get_settings();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (!own || !pid || BPF_CORE_READ(pid, level) < own->pid_level)
        return 0;
    struct upid *id = id_at_level(pid, own->pid_level);
    if (own->pid_level > 0 && (u64)BPF_CORE_READ(id, ns) != own->pid_namespace)
        return 0;
    return BPF_CORE_READ(id, nr);
}

static __always_inline bool sees_all_ids(void)
{
    struct settings *own = get_settings();
    return own && own->pid_level == 0;
}

static __always_inline u32 current_tid(void)
{
    if (sees_all_ids())
        return bpf_get_current_pid_tgid();
    return visible_id(bpf_get_current_task_btf());
}

static __always_inline u32 current_pid(void)
{
    if (sees_all_ids())
        return bpf_get_current_pid_tgid() >> 32;
    return visible_id(bpf_get_current_task_btf()->group_leader);
}
