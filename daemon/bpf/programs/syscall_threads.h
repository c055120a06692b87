// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which threads' system calls are counted, and what is kept for each thread. */
#pragma once

#include "file_names.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct kernfs_node {
    u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

enum cgroup_subsys_id { perf_event_cgrp_id };

#define MAX_PIDS 1024
#define MAX_ANCESTORS 256
#define KNOWN_DESCRIPTORS 8

enum target_kind { TARGET_SYSTEM, TARGET_PROCESSES, TARGET_LAUNCHED, TARGET_CGROUP };

struct counted {
    u64 kind;
    u64 cgroup;
    /* The inode number of the collector's pid namespace. */
    u64 pid_namespace;
};

enum membership {
    UNDECIDED,
    STRANGER,
    MEMBER,
    /* A launched child, until it executes its program. */
    AWAITED,
};

struct known_descriptor {
    u64 descriptor;
    u64 name;
    u64 since;
};

struct caller {
    u8 membership;
    /* How many programs it has executed. */
    u8 programs;
    /* Of the call that it is in. */
    u16 number;
    /* As the collector sees them. */
    u32 pid, tid;
    /* A hash of the address of its table of descriptors. */
    u32 descriptor_table;
    /* When it entered that call, or 0. */
    u64 entered;
    /* The first three, counted from 1. */
    u64 arguments[4];
    /* What the call works on, and for a copy what it writes to. */
    u64 name, second_name;
    /* The set of cgroups for which its membership was decided. */
    u64 cgroups;
    struct known_descriptor known[KNOWN_DESCRIPTORS];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct caller);
} threads SEC(".maps");

/* The processes that were asked for. Their descendants are members too. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PIDS);
    __type(key, u32);
    __type(value, u8);
} target_pids SEC(".maps");

struct search {
    void *at;
    u64 wanted;
    u32 found;
};

static long look_at_level(u32 level, struct search *search)
{
    struct upid *id = search->at + level * bpf_core_type_size(struct upid);
    struct pid_namespace *namespace = BPF_CORE_READ(id, ns);

    if (BPF_CORE_READ(namespace, ns.inum) != search->wanted)
        return 0;
    search->found = BPF_CORE_READ(id, nr);
    return 1;
}

/* 0 for a thread outside that namespace. */
__noinline u32 tid_in_namespace(u64 task, u64 namespace)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
    struct search search = { (void *)pid + bpf_core_field_offset(pid->numbers), namespace };

    bpf_loop(BPF_CORE_READ(pid, level) + 1, look_at_level, &search, 0);
    return search.found;
}

static long look_at_ancestor(u32 step, struct search *search)
{
    struct task_struct *task = search->at;
    struct task_struct *process = BPF_CORE_READ(task, group_leader);
    u32 pid = tid_in_namespace((u64)process, search->wanted);

    search->found = bpf_map_lookup_elem(&target_pids, &pid) != NULL;
    search->at = BPF_CORE_READ(process, real_parent);
    return search->found || !pid;
}

static long look_at_cgroup(u32 step, struct search *search)
{
    struct cgroup_subsys_state *state = search->at;

    search->found = BPF_CORE_READ(state, cgroup, kn, id) == search->wanted;
    search->at = BPF_CORE_READ(state, parent);
    return search->found || !search->at;
}

/* Goes by the hierarchy that perf events go by, in either version of cgroups. */
static __always_inline bool is_in_cgroup(struct task_struct *task, u64 cgroup)
{
    struct search search = { .wanted = cgroup };
    void *states = BPF_CORE_READ(task, cgroups);

    states += bpf_core_field_offset(struct css_set, subsys);
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
        return false;
    states += bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id) * sizeof(void *);
    bpf_probe_read_kernel(&search.at, sizeof(search.at), states);
    bpf_loop(MAX_ANCESTORS, look_at_cgroup, &search, 0);
    return search.found;
}

/* For a thread that is older than the recording, or that has changed its cgroup. */
__noinline int decide_membership(u64 task, const struct counted *target)
{
    if (!target || !tid_in_namespace(task, target->pid_namespace))
        return STRANGER;
    if (target->kind == TARGET_SYSTEM)
        return MEMBER;
    if (target->kind == TARGET_CGROUP)
        return is_in_cgroup((void *)task, target->cgroup) ? MEMBER : STRANGER;

    struct search search = { (void *)task, target->pid_namespace };

    bpf_loop(MAX_ANCESTORS, look_at_ancestor, &search, 0);
    if (!search.found)
        return STRANGER;
    return target->kind == TARGET_LAUNCHED ? AWAITED : MEMBER;
}

static __always_inline void read_ids(struct caller *thread, const struct counted *target)
{
    struct task_struct *task = (void *)bpf_get_current_task();

    thread->descriptor_table = mix(0, (u64)BPF_CORE_READ(task, files));
    thread->tid = tid_in_namespace((u64)task, target->pid_namespace);
    thread->pid = tid_in_namespace((u64)BPF_CORE_READ(task, group_leader), target->pid_namespace);
}

/* `task` is the current one. */
static __always_inline struct caller *thread_of(struct task_struct *task,
                        const struct counted *target)
{
    struct caller *thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (!thread)
        return NULL;
    if (target->kind == TARGET_CGROUP && thread->cgroups != (u64)task->cgroups) {
        thread->cgroups = (u64)task->cgroups;
        thread->membership = UNDECIDED;
    }
    if (thread->membership == UNDECIDED)
        thread->membership = decide_membership(bpf_get_current_task(), target);
    return thread;
}
