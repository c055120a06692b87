// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What syscalls.bpf.c hands to syscall_stack.bpf.c. */
#pragma once

#include "kernel.h"

/* When the call began that is returning on this CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, u64);
} slow_call SEC(".maps");

static __always_inline u64 *slow_call_start(void)
{
    u32 first = 0;
    return bpf_map_lookup_elem(&slow_call, &first);
}
