//! Lists the rules of all of a binary's code, for the kernel's walk.
//!
//! Only what call frame information proves is listed. The kernel leaves the rest, such as Go's
//! code and whatever must be read from instructions, to a copy of the stack.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, UnwindContext, UnwindSection};
use smolder_rule::{Kind, Rule};
use smolder_walk::table;

use super::machine::{ENTRY_CODE_SIZE, PLT_SECTIONS, X86_PLT_HEADER_SIZE};
use super::registers::Layout;
use super::sframe;
use super::tables::{Bytes, Entry};
use crate::{Architecture, Binary, ElfAddress};

const UNDESCRIBED: Rule = Rule::plain(Kind::Undescribed);
/// How far into a lazy PLT stub its `push` ends.
const PLT_PUSH_END: u16 = 11;

/// File offsets that share a rule.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    rule: Rule,
}

impl Binary {
    /// The [`table::body`], or `None` for code that the kernel does not walk. `debug_file` may hold
    /// a `.debug_frame` that was stripped from this file.
    pub fn walk_table(&self, debug_file: Option<&Binary>) -> Option<Vec<u32>> {
        if self.architecture() != Architecture::X86_64 || !self.is_64_bit() {
            return None;
        }
        let tables = self.frame_tables();
        let bytes = self.read_named(".eh_frame").ok()?;
        let mut spans = self.described_spans(&tables.eh_frame(&bytes), &tables.bases);
        drop(bytes);
        fill_gaps(&mut spans, self.plt_spans());
        // Go's `.debug_frame` does not say where it switches stacks.
        if !self.is_go() {
            for file in [self].into_iter().chain(debug_file) {
                let section = file.frame_tables().debug_frame();
                fill_gaps(&mut spans, self.described_spans(&section, &tables.bases));
            }
            let span_of = |row: &sframe::Row| self.span(row.addresses.clone(), row.rule());
            fill_gaps(&mut spans, tables.sframe.iter().filter_map(span_of).collect());
            let entry = self.entry_point().0;
            let code = entry..entry.saturating_add(ENTRY_CODE_SIZE);
            fill_gaps(&mut spans, Vec::from_iter(self.span(code, Rule::plain(Kind::Outermost))));
        }
        Some(table::body(&rows(spans), UNDESCRIBED.0))
    }

    fn span(&self, addresses: Range<u64>, rule: Rule) -> Option<Span> {
        let first = ElfAddress(addresses.start);
        let start = u32::try_from(self.file_offset(first)?.0).ok()?;
        let length = u32::try_from(addresses.end.checked_sub(addresses.start)?).ok()?;
        let span = Span { start, end: start.checked_add(length)?, rule };
        // Linkers leave the entries of discarded functions at address 0.
        (length > 0 && first.0 != 0 && self.is_executable(first)).then_some(span)
    }

    /// In rising order.
    fn described_spans<'a, Section: UnwindSection<Bytes<'a>>>(
        &self,
        section: &Section,
        bases: &BaseAddresses,
    ) -> Vec<Span> {
        let mut spans = Vec::new();
        let mut context = UnwindContext::new();
        let mut entries = section.entries(bases);
        while let Ok(Some(entry)) = entries.next() {
            let CieOrFde::Fde(partial) = entry else { continue };
            let Ok(entry) = partial.parse(Section::cie_from_offset) else { continue };
            let addresses = entry.initial_address()..entry.end_address();
            let Some(whole) = self.span(addresses.clone(), self.signal_rule(&entry)) else {
                continue;
            };
            if entry.is_signal_trampoline() {
                spans.push(whole);
                continue;
            }
            let offset_of = |address: u64| {
                whole.start
                    + (address.clamp(addresses.start, addresses.end) - addresses.start) as u32
            };
            let Ok(mut rows) = entry.rows(section, bases, &mut context) else { continue };
            while let Ok(Some(row)) = rows.next_row() {
                let (start, end) = (offset_of(row.start_address()), offset_of(row.end_address()));
                spans.push(Span { start, end, rule: Rule::from_row(row, section, &entry) });
            }
        }
        spans.sort_by_key(|span| span.start);
        spans
    }

    /// Other code calls itself a signal frame too, but has no signal's context above it.
    fn signal_rule(&self, entry: &Entry) -> Rule {
        let start = ElfAddress(entry.initial_address());
        let layout = Layout::of(self.architecture()).filter(|_| entry.is_signal_trampoline());
        let trampoline = layout.and_then(|layout| self.signal_trampoline(start, layout));
        Rule::plain(if trampoline.is_some() { Kind::Signal } else { Kind::Unknown })
    }

    /// lld and mold describe no frames in the PLT.
    fn plt_spans(&self) -> Vec<Span> {
        let span_of = |name: &&str| {
            let Range { start, end } = self.section(name)?.addresses();
            if *name != ".plt" {
                return self.span(start..end, Rule::new(Kind::FromSp, 8, -8, 0)?);
            }
            // Only the classic stubs start with an indirect jump.
            let stubs = start.checked_add(X86_PLT_HEADER_SIZE)?;
            self.code(ElfAddress(stubs)).filter(|code| *code == [0xff, 0x25])?;
            self.span(stubs..end, Rule::new(Kind::Plt, 8, -8, 0)?.with_register(PLT_PUSH_END)?)
        };
        PLT_SECTIONS.iter().filter_map(span_of).collect()
    }
}

/// Adds each of `more` that starts where `spans` say nothing, as far as they say nothing.
fn fill_gaps(spans: &mut Vec<Span>, mut more: Vec<Span>) {
    more.retain_mut(|new| {
        let (before, after) = spans.split_at(spans.partition_point(|old| old.start <= new.start));
        new.end = after.first().map_or(new.end, |next| new.end.min(next.start));
        before.last().is_none_or(|old| old.end <= new.start)
    });
    if !more.is_empty() {
        spans.append(&mut more);
        spans.sort_by_key(|span| span.start);
    }
}

/// Where each rule starts to hold. Even a short gap gets a row, since it may be code.
fn rows(spans: Vec<Span>) -> Vec<(u32, u64)> {
    let mut rows: Vec<(u32, u64)> = Vec::with_capacity(spans.len());
    for span in spans.into_iter().filter(|span| span.start < span.end) {
        // Each span ends with a row for what follows, which the next may replace.
        while rows.pop_if(|last| last.0 >= span.start).is_some() {}
        if rows.last().is_none_or(|last| last.1 != span.rule.0) {
            rows.push((span.start, span.rule.0));
        }
        rows.push((span.end, UNDESCRIBED.0));
    }
    rows
}
