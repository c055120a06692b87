// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Where the runtimes of other languages take part in a walk. `walk->runtime` says which. */
#pragma once

#include "hotspot.h"
#include "mappings.h"
#include "python.h"
#include "rules.h"
#include "spidermonkey.h"
#include "v8.h"

/* The numbers of app/unwind/src/runtimes. */
enum { RUNTIME_PYTHON = 1, RUNTIME_V8 = 2, RUNTIME_HOTSPOT = 3, RUNTIME_SPIDERMONKEY = 7 };

/* For each native frame, after it is recorded and before its rule is applied. */
static __always_inline enum step runtime_step(struct walk *walk)
{
    switch (walk->runtime) {
    case RUNTIME_PYTHON:
        return python_step(walk);
    case RUNTIME_V8:
        return v8_step(walk);
    case RUNTIME_HOTSPOT:
        return hotspot_step(walk);
    case RUNTIME_SPIDERMONKEY:
        return moz_step(walk);
    default:
        return STEP_DECLINED;
    }
}

/* Once after the native frames, however they ended. */
static __always_inline void runtime_finish(struct walk *walk)
{
    switch (walk->runtime) {
    case RUNTIME_PYTHON:
        python_finish(walk);
        break;
    case RUNTIME_V8:
        v8_finish(walk);
        break;
    case RUNTIME_HOTSPOT:
        hotspot_finish(walk);
        break;
    case RUNTIME_SPIDERMONKEY:
        moz_finish(walk);
        break;
    default:
        break;
    }
}
