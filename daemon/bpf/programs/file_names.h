// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Says which file, socket or pipe a system call works on.
 *
 * A name is copied together in a buffer and then goes by its hash. The collector gets the bytes
 * once, and `src/syscalls/names.rs` makes text of them. Nothing here reads what a file holds. */
#pragma once

#include "kernel_files.h"

#include <bpf/bpf_endian.h>

#define PATH_MAX 4096
#define NAME_MAX 255
#define AT_FDCWD (-100)
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFIFO 0010000

#define MAX_PATH_STEPS 256
#define SENT_NAMES 65536
/* The collector is woken once this many bytes wait for it. */
#define WAKING_BACKLOG (1 << 20)

enum name_kind {
    /* The path that the program gave, then the names from its directory up to the root. Each
     * ends with a NUL. */
    NAME_PATH,
    /* The same, but the root was not reached. */
    NAME_CUT_PATH,
    /* What is in no directory, such as an eventfd. */
    NAME_UNLINKED,
    NAME_PIPE,
    /* A `struct socket_name`. */
    NAME_SOCKET,
};

struct socket_name {
    u16 family, protocol;
    u16 local_port, remote_port;
    u8 local[16], remote[16];
    char path[112];
};

struct file_name {
    u64 id;
    /* Of a pipe or a socket. */
    u64 inode;
    u32 kind;
    u32 size;
    /* The verifier must see that a part fits at any offset. */
    char bytes[2 * PATH_MAX];
};

/* One for each program that makes names. No program interrupts itself on a CPU. */
enum buffer { BUFFER_OF_ENTRY, BUFFER_OF_EXIT, BUFFERS };

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BUFFERS);
    __type(key, u32);
    __type(value, struct file_name);
} name_buffers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 8 << 20);
} names SEC(".maps");

/* The ids that the collector knows, by their low bits. It clears this when it forgets them. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, SENT_NAMES);
    __type(key, u32);
    __type(value, u64);
} sent_names SEC(".maps");

static __always_inline u64 mix(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static __always_inline struct file_name *begin_name(u32 buffer)
{
    struct file_name *name = bpf_map_lookup_elem(&name_buffers, &buffer);

    if (name) {
        name->kind = NAME_PATH;
        name->inode = 0;
        name->size = 0;
    }
    return name;
}

static __always_inline char *end_of(struct file_name *name)
{
    return name->bytes + WITHIN(name->size, PATH_MAX);
}

static long hash_word(u32 index, struct file_name **pointer)
{
    struct file_name *name = *pointer;

    name->id = mix(name->id, ((u64 *)name->bytes)[WITHIN(index, PATH_MAX / 8)]);
    return 0;
}

/* Gives the name's id, which is never 0. */
static __always_inline u64 finish_name(struct file_name *name)
{
    u64 size = WITHIN(name->size < PATH_MAX ? name->size : PATH_MAX - 1, PATH_MAX);

    *(u64 *)(name->bytes + size) = 0;
    name->size = size;
    name->id = mix(mix(1, name->inode), size << 8 | name->kind);
    bpf_loop((size + 7) / 8, hash_word, &name, 0);
    name->id |= 1ULL << 63;

    u32 slot = name->id & (SENT_NAMES - 1);
    u64 *sent = bpf_map_lookup_elem(&sent_names, &slot);
    if (sent && *sent != name->id) {
        bool wakes = bpf_ringbuf_query(&names, BPF_RB_AVAIL_DATA) > WAKING_BACKLOG;
        u64 flags = wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

        if (!bpf_ringbuf_output(&names, name, __builtin_offsetof(struct file_name, bytes) + size, flags))
            *sent = name->id;
    }
    return name->id;
}

struct ascent {
    struct file_name *name;
    struct dentry *dentry, *root;
    struct vfsmount *mount, *root_mount;
};

static __always_inline void add_component(struct file_name *name, struct dentry *dentry)
{
    const void *text = BPF_CORE_READ(dentry, d_name.name);
    long size = bpf_probe_read_kernel_str(end_of(name), NAME_MAX + 1, text);

    if (size > 0)
        name->size += size;
}

static long ascend(u32 step, struct ascent *at)
{
    struct dentry *dentry = at->dentry;
    struct vfsmount *mount = at->mount;

    if (at->name->size >= PATH_MAX - NAME_MAX - 1)
        return 1;
    if (dentry == at->root && mount == at->root_mount)
        goto at_root;
    if (dentry == BPF_CORE_READ(mount, mnt_root)) {
        struct mount *inner = (void *)mount - bpf_core_field_offset(struct mount, mnt);
        struct mount *outer = BPF_CORE_READ(inner, mnt_parent);

        if (outer == inner)
            goto at_root;
        at->dentry = BPF_CORE_READ(inner, mnt_mountpoint);
        at->mount = (void *)outer + bpf_core_field_offset(struct mount, mnt);
        return 0;
    }
    at->dentry = BPF_CORE_READ(dentry, d_parent);
    if (at->dentry == dentry)
        return 1;
    add_component(at->name, dentry);
    return 0;
at_root:
    at->name->kind = NAME_PATH;
    return 1;
}

/* As the thread sees it, inside its container or chroot. */
static __always_inline void add_path(struct file_name *name, struct dentry *dentry,
                                     struct vfsmount *mount)
{
    struct fs_struct *fs = bpf_get_current_task_btf()->fs;
    struct ascent at = {
        .name = name,
        .dentry = dentry,
        .mount = mount,
        .root = fs->root.dentry,
        .root_mount = fs->root.mnt,
    };

    name->kind = NAME_CUT_PATH;
    bpf_loop(MAX_PATH_STEPS, ascend, &at, 0);
}

/* Its own or, for a client, its server's. */
static __always_inline void add_unix_path(struct socket_name *out, struct unix_sock *socket)
{
    struct unix_address *address = BPF_CORE_READ(socket, addr);

    if (!address) {
        struct unix_sock *peer = (void *)BPF_CORE_READ(socket, peer);

        address = BPF_CORE_READ(peer, addr);
    }
    /* The path follows the two bytes of the family. */
    u64 size = BPF_CORE_READ(address, len) - 2;
    if (size < sizeof(out->path))
        bpf_probe_read_kernel(out->path, size,
                              (void *)address + bpf_core_field_offset(address->name) + 2);
}

static __always_inline void add_socket(struct file_name *name, struct socket *socket)
{
    struct socket_name *out = (void *)name->bytes;
    struct sock *sock = BPF_CORE_READ(socket, sk);
    struct sock_common *common = (void *)sock;

    __builtin_memset(out, 0, sizeof(*out));
    name->kind = NAME_SOCKET;
    name->size = sizeof(*out);
    out->family = BPF_CORE_READ(common, skc_family);
    out->protocol = BPF_CORE_READ(sock, sk_protocol);
    if (out->family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
        add_unix_path(out, (void *)sock);
    if (out->family != AF_INET && out->family != AF_INET6)
        return;
    out->local_port = BPF_CORE_READ(common, skc_num);
    out->remote_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
    if (out->family == AF_INET) {
        bpf_core_read(out->local, 4, &common->skc_rcv_saddr);
        bpf_core_read(out->remote, 4, &common->skc_daddr);
    } else if (bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(out->local, 16, &common->skc_v6_rcv_saddr);
        bpf_core_read(out->remote, 16, &common->skc_v6_daddr);
    }
}

static __always_inline struct file *open_file(u32 descriptor)
{
    struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
    struct file *file = NULL;

    if (descriptor < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof(file), table->fd + descriptor);
    return file;
}

static __always_inline void add_file(struct file_name *name, struct file *file)
{
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct vfsmount *mount = BPF_CORE_READ(file, f_path.mnt);

    if (dentry != BPF_CORE_READ(dentry, d_parent) || dentry == BPF_CORE_READ(mount, mnt_root)) {
        add_path(name, dentry, mount);
        return;
    }
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;

    name->size = 0;
    if (type == S_IFSOCK || type == S_IFIFO)
        name->inode = BPF_CORE_READ(inode, i_ino);
    if (type == S_IFSOCK) {
        add_socket(name, BPF_CORE_READ(file, private_data));
    } else if (type == S_IFIFO) {
        name->kind = NAME_PIPE;
    } else {
        name->kind = NAME_UNLINKED;
        add_component(name, dentry);
    }
}

/* The id of what the current thread means by `path`, an address in its memory, relative to
 * `descriptor`. Either may be absent, as 0 or AT_FDCWD. It is 0 if they name nothing. */
__noinline u64 name_file(u32 buffer, int descriptor, u64 path)
{
    struct file_name *name = begin_name(buffer);
    long size = 1;

    if (!name)
        return 0;
    name->bytes[0] = 0;
    if (path)
        size = bpf_probe_read_user_str(name->bytes, PATH_MAX, (void *)path);
    if (size < 1)
        return 0;
    name->size = size;
    if (name->bytes[0] == '/')
        return finish_name(name);
    if (descriptor == AT_FDCWD) {
        struct fs_struct *fs = bpf_get_current_task_btf()->fs;

        if (size == 1)
            return 0;
        add_path(name, fs->pwd.dentry, fs->pwd.mnt);
        return finish_name(name);
    }
    struct file *file = open_file(descriptor);
    if (!file)
        return 0;
    add_file(name, file);
    return finish_name(name);
}

/* The id of the program that the current thread runs. */
__noinline u64 name_program(u32 buffer)
{
    struct file_name *name = begin_name(buffer);
    struct task_struct *task = (void *)bpf_get_current_task();

    if (!name)
        return 0;
    name->bytes[0] = 0;
    name->size = 1;
    add_file(name, BPF_CORE_READ(task, mm, exe_file));
    return finish_name(name);
}
