//! Finds in `libjvm.so` the tables that describe the JVM to its debuggers.
//!
//! The file has their names, sizes and addresses. It lacks the fields' offsets, which are filled in
//! as it is loaded, so `hotspot_vm.h` is told where those will be.

use rustc_hash::FxHashMap;
use smolder_symbols::{ElfAddress, Exports};

use crate::runtimes::Unsupported;

/// The long-term releases. What the tables do not describe has been checked on these.
const VERSIONS: [u64; 3] = [17, 21, 25];
const FIRST_WITHOUT_ZERO_BYTES: u64 = 20;
const FIRST_WITH_DATA_APART: u64 = 25;
const MAX_ENTRIES: u64 = 4096;
const MAX_NAME_SIZE: u64 = 64;
/// `HS_MAX_HEADER` and `HS_POINT_SIZE`.
const MAX_HEADER_SIZE: u64 = 512;
const POINT_SIZE: u64 = 16;

/// A field's entry is six words: its type's name, its own, two more, its offset and its address.
const FIELD_WORDS: usize = 6;
const FIELD_OFFSET: u64 = 4 * 8;
/// A type's entry is five words, from its name to its size.
const TYPE_WORDS: usize = 5;

/// In the order of `enum hotspot_field`. The first name that the JVM has is taken.
const FIELDS: [&[&str]; 34] = [
    &["GrowableArrayBase::_len"],
    &["GrowableArray<int>::_data"],
    &["CodeHeap::_memory"],
    &["CodeHeap::_segmap"],
    &["CodeHeap::_log2_segment_size"],
    &["VirtualSpace::_low_boundary"],
    &["VirtualSpace::_high_boundary"],
    &["StubQueue::_stub_buffer"],
    &["StubQueue::_buffer_limit"],
    &["CodeBlob::_name"],
    &["CodeBlob::_header_size"],
    &["CodeBlob::_frame_complete_offset"],
    &["CodeBlob::_frame_size"],
    &["CodeBlob::_code_begin", "CodeBlob::_code_offset"],
    &["CompiledMethod::_method", "nmethod::_method"],
    &["nmethod::_compile_id"],
    &["nmethod::_verified_entry_point", "nmethod::_verified_entry_offset"],
    &["nmethod::_scopes_pcs_offset"],
    &["nmethod::_dependencies_offset", "nmethod::_scopes_data_offset"],
    &["CompiledMethod::_scopes_data_begin", "nmethod::_immutable_data"],
    &["nmethod::_metadata_offset", "CodeBlob::_relocation_size"],
    // Older versions have no variable data, and nothing reads this there.
    &["CodeBlob::_mutable_data", "CodeBlob::_name"],
    &["Method::_constMethod"],
    &["ConstMethod::_constants"],
    &["ConstMethod::_constMethod_size"],
    &["ConstMethod::_flags", "ConstMethod::_flags._flags"],
    &["ConstMethod::_code_size"],
    &["ConstMethod::_name_index"],
    &["ConstantPool::_pool_holder"],
    &["ConstantPool::_source_file_name_index"],
    &["Klass::_name"],
    &["InstanceKlass::_constants"],
    &["Symbol::_length"],
    &["Symbol::_body"],
];

struct Field {
    /// Where its offset will be.
    offset_address: u64,
    /// For a static field.
    address: u64,
}

/// What is added to each byte of a packed number.
pub(super) fn byte_excess(version: u64) -> u8 {
    u8::from(version >= FIRST_WITHOUT_ZERO_BYTES)
}

/// `struct hotspot_layout`.
pub(super) fn parameters(exports: &Exports) -> Result<Vec<u64>, Unsupported> {
    let fields = fields(exports).unwrap_or_default();
    let version = fields.get("Abstract_VM_Version::_vm_major_version");
    let version = version.and_then(|field| exports.read(ElfAddress(field.address), 4));
    let version = version.and_then(|bytes| Some(u32::from_le_bytes(bytes.try_into().ok()?)));
    let version = u64::from(version.ok_or_else(|| Unsupported("an unknown Java".into()))?);
    let layout = VERSIONS.contains(&version).then(|| layout(exports, version, &fields)).flatten();
    layout.ok_or_else(|| Unsupported(format!("Java {version}")))
}

fn layout(exports: &Exports, version: u64, fields: &FxHashMap<String, Field>) -> Option<Vec<u64>> {
    let types = entries::<TYPE_WORDS>(exports, "gHotSpotVMTypes")?;
    let sizes =
        types.into_iter().filter_map(|(_, [name, .., size])| Some((text(exports, name)?, size)));
    let sizes = FxHashMap::from_iter(sizes);
    let size = |name: &str| sizes.get(name).copied();
    if size("nmethod")? >= MAX_HEADER_SIZE || size("PcDesc")? != POINT_SIZE {
        return None;
    }
    let mut layout = vec![
        version,
        u64::from(version >= FIRST_WITH_DATA_APART),
        u64::from(byte_excess(version)),
        size("HeapBlock")?,
        size("nmethod")?,
        size("ConstMethod")?,
        size("ConstantPool")?,
        fields.get("CodeCache::_heaps")?.address,
        fields.get("AbstractInterpreter::_code")?.address,
        fields.get("StubRoutines::_call_stub_return_address")?.address,
    ];
    for names in FIELDS {
        layout.push(names.iter().find_map(|&name| fields.get(name))?.offset_address);
    }
    Some(layout)
}

fn fields(exports: &Exports) -> Option<FxHashMap<String, Field>> {
    let entries = entries::<FIELD_WORDS>(exports, "gHotSpotVMStructs")?;
    let field = |(entry, [owner, name, .., address]): (u64, [u64; FIELD_WORDS])| {
        let name = format!("{}::{}", text(exports, owner)?, text(exports, name)?);
        Some((name, Field { offset_address: entry.checked_add(FIELD_OFFSET)?, address }))
    };
    Some(entries.into_iter().filter_map(field).collect())
}

/// Each with its address. The symbol points to the table, which ends with an entry without a name.
fn entries<const WORDS: usize>(
    exports: &Exports,
    symbol: &str,
) -> Option<Vec<(u64, [u64; WORDS])>> {
    let [start] = words(exports, exports.address(symbol)?.0)?;
    let mut entries = Vec::new();
    for index in 0..MAX_ENTRIES {
        let address = start.checked_add(index * 8 * WORDS as u64)?;
        let entry = words(exports, address)?;
        if entry[0] == 0 {
            break;
        }
        entries.push((address, entry));
    }
    Some(entries)
}

fn words<const COUNT: usize>(exports: &Exports, address: u64) -> Option<[u64; COUNT]> {
    let bytes = exports.read(ElfAddress(address), 8 * COUNT as u64)?;
    Some(std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index])))
}

fn text(exports: &Exports, address: u64) -> Option<String> {
    let bytes = exports.read(ElfAddress(address), MAX_NAME_SIZE)?;
    Some(std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?.to_str().ok()?.into())
}
