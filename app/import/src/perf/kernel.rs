//! Finds the symbols of the recorded kernel, which `perf.data` leaves out.

use std::ops::Range;
use std::{env, fs};

use memchr::memmem;
use smolder_model::{AdviceKind, Builder, CodeKind, KERNEL_LIBRARY};
use smolder_symbols::{KernelSymbols, build_id_from_hex};
use smolder_unwind::Assembler;

use super::header::Header;
use crate::code::describe_library;

const KALLSYMS: &str = "[kernel.kallsyms]";
const ADVICE: &str = "Open the file as root on the machine that recorded it, or run perf archive \
                      there and unpack its result into ~/.debug here";

#[derive(Default)]
pub(super) struct Kernel {
    /// The kernel proper.
    text: Range<u64>,
    /// A symbol's name and its address, which show where the kernel was loaded.
    reference: Option<(String, u64)>,
    build_id: Option<String>,
    modules: Vec<(Range<u64>, String)>,
    /// Code that was announced before the symbols were read.
    programs: Vec<(Range<u64>, String)>,
    /// How far the symbols' addresses lie above the recording's. `None` until they are needed.
    shift: Option<u64>,
}

impl Kernel {
    pub fn map(&mut self, range: Range<u64>, offset: u64, path: &str, build_id: Option<String>) {
        let (name, _) = describe_library(path);
        if name != KERNEL_LIBRARY {
            self.modules.push((range, name.trim_matches(['[', ']']).into()));
        } else if self.reference.is_none() {
            let symbol = path.rsplit_once(']').map_or("_text", |(_, symbol)| symbol);
            self.text = range;
            self.reference = Some((symbol.into(), offset));
            self.build_id = build_id;
        }
    }

    pub fn add_program(&mut self, range: Range<u64>, name: &str, assembler: &mut Assembler) {
        match self.shift {
            None => self.programs.push((range, name.into())),
            Some(_) => {
                assembler.add_kernel_symbol(range.start, range.end - range.start, name, "bpf")
            }
        }
    }

    /// Makes a chain's addresses fit the symbols, which it reads on first use.
    #[inline]
    pub fn relocate(&mut self, chain: &mut [u64], header: &Header, assembler: &mut Assembler) {
        let shift = match self.shift {
            _ if chain.is_empty() => return,
            Some(shift) => shift,
            None => self.load(header, assembler),
        };
        if shift != 0 {
            let addresses = chain.iter_mut().filter(|address| self.text.contains(address));
            addresses.for_each(|address| *address = address.wrapping_add(shift));
        }
    }

    fn load(&mut self, header: &Header, assembler: &mut Assembler) -> u64 {
        let (mut listing, shift) = self.find_listing(header).unwrap_or_default();
        // Modules of another boot lay elsewhere, so only the recording knows where these were.
        let knows_modules = !listing.is_empty() && shift == 0;
        if !knows_modules {
            listing.truncate(memmem::find(&listing, b"\t[").map_or(listing.len(), |module| {
                memchr::memrchr(b'\n', &listing[..module]).unwrap_or(0)
            }));
        }
        assembler.set_kernel_symbols(KernelSymbols::parse(listing));
        for (range, module) in self.modules.drain(..).filter(|_| !knows_modules) {
            let name = format!("[{module}]");
            assembler.add_kernel_symbol(range.start, range.end - range.start, &name, &module);
        }
        self.shift = Some(shift);
        for (range, name) in std::mem::take(&mut self.programs) {
            self.add_program(range, &name, assembler);
        }
        shift
    }

    /// The running kernel's list, or perf's copy of one, with its shift.
    fn find_listing(&self, header: &Header) -> Option<(Vec<u8>, u64)> {
        let (symbol, address) = self.reference.as_ref().filter(|(_, address)| *address != 0)?;
        let with_shift = |listing: Vec<u8>| {
            let listed = address_of(symbol, &listing).filter(|&listed| listed != 0)?;
            Some((listing, listed.wrapping_sub(*address)))
        };
        let running = || fs::read("/proc/kallsyms").ok().and_then(with_shift);
        let Some(build_id) = self.build_id.as_ref().or(header.build_ids.get(KALLSYMS)) else {
            let is_this_boot =
                is_this_machine(header) && says("osrelease", header.detail("Kernel"));
            return is_this_boot.then(running).flatten().filter(|&(_, shift)| shift == 0);
        };
        let notes = fs::read("/sys/kernel/notes");
        let wanted = build_id_from_hex(build_id)?;
        let is_running =
            wanted.len() >= 8 && notes.is_ok_and(|n| memmem::find(&n, &wanted).is_some());
        let cached = || {
            let entry = env::home_dir()?.join(".debug").join(KALLSYMS).join(build_id);
            fs::read(entry.join("kallsyms")).ok().and_then(with_shift)
        };
        is_running.then(running).flatten().or_else(cached)
    }
}

/// Replaces the advice that suits Smolder's own recordings.
pub(super) fn advise_on_names(builder: &mut Builder) {
    for id in builder.definitions().libraries.ids() {
        let library = builder.definitions().libraries[id];
        if library.kind == CodeKind::Kernel && library.advice.is_some() {
            builder.library_mut(id).advice = Some(builder.advice(AdviceKind::Explanation, ADVICE));
        }
    }
}

pub(super) fn is_this_machine(header: &Header) -> bool {
    says("hostname", header.detail("Host"))
}

/// Whether one of the running kernel's settings has that value.
fn says(setting: &str, value: Option<&str>) -> bool {
    fs::read_to_string(format!("/proc/sys/kernel/{setting}"))
        .is_ok_and(|own| Some(own.trim()) == value)
}

fn address_of(symbol: &str, listing: &[u8]) -> Option<u64> {
    let end = memmem::find(listing, format!(" {symbol}\n").as_bytes())?;
    let line = listing[..end].rsplit(|&byte| byte == b'\n').next()?;
    u64::from_str_radix(str::from_utf8(line).ok()?.split(' ').next()?, 16).ok()
}
