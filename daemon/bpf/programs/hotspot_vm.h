// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What is known of one HotSpot JVM: the offsets in its structures, and where its code lies.
 *
 * libjvm.so exports a table of those offsets, but fills it in only as it is loaded. So
 * app/unwind/src/runtimes/hotspot says where each one will be, and they are read here. */
#pragma once

#include "notes.h"

/* In the order of the client's list. Where versions differ, the second meaning is that of 25. */
enum hotspot_field {
    HS_ARRAY_LENGTH,
    HS_ARRAY_DATA,
    HS_HEAP_MEMORY,
    HS_HEAP_SEGMENT_MAP,
    HS_HEAP_SEGMENT_BITS,
    HS_SPACE_START,
    HS_SPACE_END,
    HS_QUEUE_START,
    HS_QUEUE_SIZE,
    HS_BLOB_NAME,
    HS_BLOB_HEADER_SIZE,
    HS_BLOB_PROLOGUE_END,
    HS_BLOB_FRAME_WORDS,
    HS_BLOB_CODE,           /* An address, or an offset in the blob. */
    HS_COMPILED_METHOD,
    HS_COMPILED_ID,
    HS_COMPILED_ENTRY,      /* An address, or an offset in the code. */
    HS_COMPILED_POINTS,     /* An offset in the blob, or in the constant data. */
    HS_COMPILED_POINTS_END, /* The same. In the constant data, the scopes follow. */
    HS_COMPILED_SCOPES,     /* The address of the scopes, or of the constant data. */
    HS_COMPILED_METHODS,    /* An offset in the blob, or in the variable data. */
    HS_COMPILED_VARIABLE_DATA,
    HS_METHOD_BODY,
    HS_BODY_POOL,
    HS_BODY_WORDS,
    HS_BODY_FLAGS,
    HS_BODY_CODE_SIZE,
    HS_BODY_NAME,
    HS_POOL_CLASS,
    HS_POOL_SOURCE,
    HS_CLASS_NAME,
    HS_CLASS_POOL,
    HS_SYMBOL_LENGTH,
    HS_SYMBOL_TEXT,
    HS_FIELDS,
};

struct hotspot_layout {
    u64 version;
    /* A compiled method's tables lie outside its blob. */
    u64 has_data_apart;
    /* What is added to each byte of a packed number. */
    u64 byte_excess;
    u64 block_size, compiled_size, body_size, pool_size;
    /* ELF addresses of variables, and of each field's offset. */
    u64 heaps, interpreter, call_stub_return;
    u64 fields[HS_FIELDS];
};

#define HS_MAX_HEAPS 4
#define HS_MAX_HEADER 512
#define HS_MAX_SCOPES 32

struct hotspot_heap {
    u64 start, size;
    /* A byte for each segment, which says how far to go back towards the start of its block. */
    u64 segment_map;
    u64 segment_bits;
};

struct hotspot_vm {
    u64 process;
    u64 interpreter_start, interpreter_size;
    u64 call_stub_return;
    struct hotspot_heap heaps[HS_MAX_HEAPS];
    u16 offsets[HS_FIELDS];
};

/* The methods that are active at one place in compiled code, innermost first. */
struct hotspot_scopes {
    u64 count;
    /* Each a method's address, with the index of its bytecode in the top 16 bits. */
    u64 calls[HS_MAX_SCOPES];
};

struct hotspot_scratch {
    enum { HS_UNTRIED, HS_READY, HS_STARTING } state;
    struct hotspot_vm vm;
    /* The piece of generated code that holds the frame in hand, and a copy of its header. */
    u64 blob;
    u8 header[HS_MAX_HEADER + 8];
    struct hotspot_scopes scopes;
    /* The addresses of the next packed number, of the first scope and of the table of methods. */
    u64 cursor, scope_data, methods;
    u32 methods_seen, methods_named;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 512);
    __type(key, u64);
    __type(value, struct hotspot_vm);
} hotspot_vms SEC(".maps");

/* Linux 6.1 stores no value that it reaches through a global function's argument, and these are too
 * large to pass through the stack. So this gets at the same scratch by its map. */
static __always_inline struct hotspot_scratch *hotspot_scratch_to_store(void)
{
    u32 cpu = bpf_get_smp_processor_id();
    struct walk *walk = bpf_map_lookup_elem(&walks, &cpu);
    return walk ? (struct hotspot_scratch *)walk->scratch : NULL;
}

static __always_inline struct hotspot_layout *hotspot_layout(struct walk *walk)
{
    return (struct hotspot_layout *)walk->parameters;
}

static __always_inline struct hotspot_scratch *hotspot_scratch(struct walk *walk)
{
    return (struct hotspot_scratch *)walk->scratch;
}

/* Eight bytes from a field on, which the caller cuts to the field's width. */
static __always_inline u64 hotspot_field(struct walk *walk, u64 object, enum hotspot_field field)
{
    return read_user(object + hotspot_scratch(walk)->vm.offsets[field]);
}

static __always_inline u64 hotspot_header(struct walk *walk, enum hotspot_field field)
{
    struct hotspot_scratch *own = hotspot_scratch(walk);
    return *(u64 *)&own->header[WITHIN(own->vm.offsets[field], HS_MAX_HEADER)];
}

/* Fails until the JVM has generated its interpreter. Nothing here changes after that. */
__noinline int hotspot_read_vm(struct walk *walk)
{
    if (!walk)
        return false;
    struct hotspot_layout *layout = hotspot_layout(walk);
    struct hotspot_vm *vm = &hotspot_scratch(walk)->vm;
    u64 interpreter = read_user(walk->runtime_base + layout->interpreter);
    u64 heaps = read_user(walk->runtime_base + layout->heaps);
    vm->call_stub_return = read_user(walk->runtime_base + layout->call_stub_return);
    if (!interpreter || !heaps || !vm->call_stub_return)
        return false;
    for (int field = 0; field < HS_FIELDS; field++)
        vm->offsets[field] = read_user(walk->runtime_base + layout->fields[field]);
    vm->interpreter_start = hotspot_field(walk, interpreter, HS_QUEUE_START);
    vm->interpreter_size = (u32)hotspot_field(walk, interpreter, HS_QUEUE_SIZE);

    u32 count = hotspot_field(walk, heaps, HS_ARRAY_LENGTH);
    u64 list = hotspot_field(walk, heaps, HS_ARRAY_DATA);
    for (u32 index = 0; index < HS_MAX_HEAPS; index++) {
        u64 from = index < count ? read_user(list + 8 * index) : 0;
        u64 memory = from + vm->offsets[HS_HEAP_MEMORY];
        u64 segment_map = from + vm->offsets[HS_HEAP_SEGMENT_MAP];
        struct hotspot_heap *heap = &vm->heaps[index];
        heap->start = hotspot_field(walk, memory, HS_SPACE_START);
        heap->size = hotspot_field(walk, memory, HS_SPACE_END) - heap->start;
        heap->segment_map = hotspot_field(walk, segment_map, HS_SPACE_START);
        heap->segment_bits = hotspot_field(walk, from, HS_HEAP_SEGMENT_BITS) & 63;
    }
    return vm->interpreter_size != 0 && vm->heaps[0].size != 0;
}

/* Fills in the scratch's `vm`, once for each walk. */
__noinline int hotspot_prepare(struct walk *walk)
{
    if (!walk)
        return false;
    struct hotspot_scratch *own = hotspot_scratch(walk);
    if (own->state != HS_UNTRIED)
        return own->state == HS_READY;
    u64 process = mix(process_key(), walk->runtime_base);
    struct hotspot_vm *known = bpf_map_lookup_elem(&hotspot_vms, &process);
    own->state = HS_STARTING;
    if (known) {
        own->vm = *known;
        /* While the interpreter is being generated, it has more room than it will keep. */
        u64 queue = read_user(walk->runtime_base + hotspot_layout(walk)->interpreter);
        own->vm.interpreter_size = (u32)hotspot_field(walk, queue, HS_QUEUE_SIZE);
    } else {
        struct hotspot_scratch *stored = hotspot_scratch_to_store();
        if (!stored || !hotspot_read_vm(walk))
            return false;
        own->vm.process = process;
        bpf_map_update_elem(&hotspot_vms, &process, &stored->vm, BPF_ANY);
    }
    own->state = HS_READY;
    return true;
}

/* The number of the heap that holds the address, or -1 if this is not the JVM's generated code. */
__noinline int hotspot_heap_of(struct walk *walk, u64 address)
{
    if (!walk)
        return -1;
    struct hotspot_heap *heaps = hotspot_scratch(walk)->vm.heaps;
    for (int index = 0; index < HS_MAX_HEAPS; index++) {
        if (address - heaps[index].start < heaps[index].size)
            return index;
    }
    return -1;
}

static __always_inline bool hotspot_is_interpreter(struct walk *walk, u64 address)
{
    struct hotspot_vm *vm = &hotspot_scratch(walk)->vm;
    return address - vm->interpreter_start < vm->interpreter_size;
}

#define HS_FREE_SEGMENT 0xff
#define HS_MAX_HOPS 1024

static long hotspot_hop(u64 index, u64 *entry)
{
    u8 distance = HS_FREE_SEGMENT;
    if (bpf_probe_read_user(&distance, 1, (void *)*entry) || distance == HS_FREE_SEGMENT) {
        *entry = 0;
        return 1;
    }
    *entry -= distance;
    return distance == 0;
}

/* Sets the scratch's `blob` and `header` for the frame in hand. */
__noinline int hotspot_find_blob(struct walk *walk, u32 heap_number)
{
    if (!walk)
        return false;
    struct hotspot_scratch *own = hotspot_scratch(walk);
    struct hotspot_layout *layout = hotspot_layout(walk);
    struct hotspot_heap *heap = &own->vm.heaps[WITHIN(heap_number, HS_MAX_HEAPS)];
    u64 entry = heap->segment_map + ((walk->ip - heap->start) >> heap->segment_bits);
    if (bpf_loop(HS_MAX_HOPS, hotspot_hop, &entry, 0) == HS_MAX_HOPS || !entry)
        return false;
    u64 block = heap->start + ((entry - heap->segment_map) << heap->segment_bits);
    own->blob = block + layout->block_size;
    u64 size = WITHIN(layout->compiled_size, HS_MAX_HEADER);
    return !bpf_probe_read_user(own->header, size, (void *)own->blob);
}

static __always_inline u64 hotspot_code_start(struct walk *walk)
{
    u64 code = hotspot_header(walk, HS_BLOB_CODE);
    return hotspot_layout(walk)->has_data_apart ? hotspot_scratch(walk)->blob + (u32)code : code;
}
