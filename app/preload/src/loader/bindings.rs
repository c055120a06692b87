//! Finds the calls that would get past our hooks, and leads them through the hooks where it can.
//!
//! A plugin that is opened with `RTLD_DEEPBIND` looks in its own dependencies first, and so finds
//! libc before us. Its frees would go unseen, and what it freed would look leaked.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rustix::mm::{MprotectFlags, mprotect};
use smolder_channel::Bypass;

use super::dynamic::{Reference, Tables};
use super::objects::{self, Object};
use crate::{next, system};

/// Is told of a bypass, and of the path of the object that causes it.
pub type Report<'a> = &'a dyn Fn(Bypass, &[u8]);

static HAS_DEEP_BINDING: AtomicBool = AtomicBool::new(false);
/// The length of the loader's list at the last look, and how many it had removed by then.
static EXAMINED: AtomicUsize = AtomicUsize::new(0);
static REMOVALS: AtomicU64 = AtomicU64::new(0);

pub fn expect_deep_binding() {
    HAS_DEEP_BINDING.store(true, Relaxed);
}

/// Looks at the objects that are new. All must be relocated, as they are when constructors run.
pub fn examine_new_objects(records_heap: bool, report: Report) {
    let (_, removals) = objects::additions_and_removals();
    let has_shifted = REMOVALS.swap(removals, Relaxed) != removals;
    let examined = if has_shifted { 0 } else { EXAMINED.load(Relaxed) };
    let mut position = 0;
    objects::for_each(|object| {
        position += 1;
        if position <= examined || is_ours(object) {
            return;
        }
        if records_heap {
            find_allocator_bypasses(object, report);
        }
        // The program's own slots are where the addresses of our hooks may lead.
        if position > 1 && HAS_DEEP_BINDING.load(Relaxed) {
            rebind(object, report);
        }
    });
    EXAMINED.store(position, Relaxed);
}

/// Reports the objects that still reach the allocator directly, such as one that has no `_init`.
/// It changes nothing, so another thread may be loading meanwhile.
pub fn report_missed_objects(report: Report) {
    if !HAS_DEEP_BINDING.load(Relaxed) {
        return;
    }
    objects::for_each(|object| {
        let Some(tables) = Tables::of(object) else { return };
        let is_direct = |it: Reference| is_allocator(it.name) && leads_past_hook(&it);
        if tables.references().any(is_direct) {
            report(Bypass::DeepBinding, object.path());
        }
    });
}

/// The C++ runtimes' operators call `malloc` and `free`, but those of jemalloc and its like do not.
pub fn allocator_supplies_operators() -> bool {
    let Some(allocator) = objects::containing(next::functions().malloc as usize) else {
        return false;
    };
    let operators = [c"_Znwm", c"_ZdlPv", c"_ZdlPvm"];
    operators.iter().any(|name| allocator.addresses.contains(&(next::in_use(name) as usize)))
}

fn find_allocator_bypasses(object: Object, report: Report) {
    let Some(tables) = Tables::of(object) else { return };
    // Only the program comes before us in the loader's search.
    let defines = |name: &&CStr| tables.definition(name).is_some();
    if object.path().is_empty() && [c"malloc", c"realloc", c"free"].iter().any(defines) {
        report(Bypass::OwnAllocator, object.path());
        return;
    }
    let is_bypass = |it: Reference| {
        it.is_import && is_unhooked_entry_point(it.name) && count_definitions(it.name) > 0
    };
    // An allocator that wraps another is called through our hooks.
    let is_behind_hooks = object.contains(next::functions().malloc as usize);
    if !is_behind_hooks && tables.references().any(is_bypass) {
        report(Bypass::AllocatorInterface, object.path());
    }
}

/// The allocators' own ways to get or free a block. We cannot export these names: programs test
/// for them to learn which allocator they have.
fn is_unhooked_entry_point(name: &CStr) -> bool {
    let Ok(name) = name.to_str() else { return false };
    let prefixes = ["je_", "mi_", "tc_", "__libc_", "scalable_"];
    let Some(rest) = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)) else {
        let jemalloc = ["mallocx", "rallocx", "xallocx", "dallocx", "sdallocx"];
        return jemalloc.contains(&name);
    };
    let rest = rest.strip_prefix("heap_").unwrap_or(rest);
    let verbs = [
        "malloc", "calloc", "zalloc", "realloc", "rallocx", "memalign", "new", "strdup", "free",
        "cfree", "delete", "dallocx", "sdallocx",
    ];
    let is_query = rest.ends_with("usable_size") || rest.contains("stats") || rest == "freeres";
    !is_query && verbs.iter().any(|verb| rest.starts_with(verb))
}

fn rebind(object: Object, report: Report) {
    let Some(tables) = Tables::of(object) else { return };
    for reference in tables.references().filter(|it| it.is_import) {
        if next::address_of(reference.name).is_none() {
            continue;
        }
        // SAFETY: the loader wrote this word.
        let target = unsafe { reference.slot.read_unaligned() };
        let is_unbound = reference.is_jump_slot && object.contains(target);
        let Some(hook) = our_definition(reference.name) else { continue };
        if target == hook {
            continue;
        }
        // With a second definition about, the object may mean that one. A block must also go back
        // to the allocator that it came from, so those functions are rebound together or not at all.
        let leader = if is_allocator(reference.name) { c"free" } else { reference.name };
        let is_certain = count_definitions(leader) == 1;
        let is_rebound = is_certain
            && (is_unbound || leads_past_hook(&reference))
            && overwrite(object, reference.slot, hook);
        if !is_rebound && is_allocator(reference.name) && !is_in_program(target) {
            report(Bypass::DeepBinding, object.path());
        }
    }
}

fn leads_past_hook(reference: &Reference) -> bool {
    // SAFETY: the word is mapped for as long as the loader's list is locked.
    next::address_of(reference.name) == Some(unsafe { reference.slot.read_unaligned() })
}

fn is_allocator(name: &CStr) -> bool {
    let name = name.to_bytes();
    name == b"free" || name.ends_with(b"alloc") || name.ends_with(b"memalign")
}

fn is_ours(object: Object) -> bool {
    object.contains(is_ours as *const () as usize)
}

/// A program that is not position-independent lends its own stubs as the addresses of functions.
fn is_in_program(address: usize) -> bool {
    objects::find_map(|program| Some(program.contains(address))).unwrap_or(false)
}

fn our_definition(name: &CStr) -> Option<usize> {
    objects::find_map(
        |object| {
            if is_ours(object) { Tables::of(object)?.definition(name) } else { None }
        },
    )
}

/// Besides ours and the loader's, which has a small `malloc` of its own before glibc 2.32.
fn count_definitions(name: &CStr) -> usize {
    // SAFETY: no pointers.
    let loader = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    let mut count = 0;
    objects::for_each(|object| {
        let defines = Tables::of(object).is_some_and(|tables| tables.definition(name).is_some());
        if defines && !is_ours(object) && !object.contains(loader) {
            count += 1;
        }
    });
    count
}

fn overwrite(object: Object, slot: *mut usize, value: usize) -> bool {
    if !slot.is_aligned() || object.permissions_at(slot as usize) & libc::PF_W == 0 {
        return false;
    }
    // The loader has made these pages read-only, rounding both ends down.
    let page_size = system::page_size();
    let page_of = |address: usize| address - address % page_size;
    let page = page_of(slot as usize);
    let mut sealed = object.segments(libc::PT_GNU_RELRO);
    let is_sealed = sealed.any(|it| (page_of(it.start)..page_of(it.end)).contains(&page));
    // SAFETY: the page stays readable throughout.
    let protect = |flags| !is_sealed || unsafe { mprotect(page as _, page_size, flags) }.is_ok();
    if !protect(MprotectFlags::READ | MprotectFlags::WRITE) {
        return false;
    }
    // SAFETY: the word is aligned and writable. Our hook does what its old target did.
    unsafe { AtomicUsize::from_ptr(slot) }.store(value, Relaxed);
    protect(MprotectFlags::READ);
    true
}
