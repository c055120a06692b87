// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sends the stack of a slow system call. It is an object of its own, which syscalls.bpf.c jumps
 * to, so that calls can be counted where stacks are not walked. */

#include "slow_syscall.h"
#include "walk.h"

#define SYSCALL_STACK_TAG 16

SEC("tp_btf/sys_exit")
int send_stack(void *context)
{
    u64 *start = slow_call_start();
    struct walk *walk = start ? walk_stack(NULL) : NULL;

    if (walk) {
        walk->record.data[0] = SYSCALL_STACK_TAG;
        walk->record.data[1] = *start;
        walk_output(context, walk, PROBE_SLOT);
        walk_release(walk);
    }
    return 0;
}
