// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Where the runtimes of other languages take part in a walk. `walk->runtime` says which. */
#pragma once

#include "mappings.h"
#include "rules.h"

/* For each native frame, after it is recorded and before its rule is applied. */
static __always_inline enum step runtime_step(struct walk *walk)
{
    switch (walk->runtime) {
    default:
        return STEP_DECLINED;
    }
}

/* Once after the native frames, however they ended. */
static __always_inline void runtime_finish(struct walk *walk)
{
    switch (walk->runtime) {
    default:
        break;
    }
}
