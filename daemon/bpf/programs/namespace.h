// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The loader runs this once, so that current_pid() and current_tid() know its pid namespace. */
#pragma once

#include "kernel.h"

SEC("syscall")
int note_namespace(void *ctx)
{
    struct settings *own = get_settings();
    struct task_struct *task = (void *)bpf_get_current_task();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (!own)
        return 0;
    own->pid_level = BPF_CORE_READ(pid, level);
    struct upid *id = id_at_level(pid, own->pid_level);
    own->pid_namespace = (u64)BPF_CORE_READ(id, ns);
    return 0;
}
