//! What is known of each address in a binary: its location, and how to unwind from it.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::{Builder, Library, LibraryId, LocationId, Renumbering, Warning, WarningKind};
use smolder_symbols::unwind::Rule;
use smolder_symbols::{Advice, ElfAddress, FileOffset, Frame, FrameKind, build_id_to_hex};

use crate::Module;
use crate::naming::{Namer, Names, Request, name_location, stored_advice};
use crate::runtimes::warn_if_unsupported;
use crate::table_budget::TableBudget;
use crate::walk_tables::WalkTables;

#[derive(Clone, Copy)]
struct Site {
    location: LocationId,
    /// An index into `rules`, once unwinding has needed one.
    rule: Option<u32>,
}

#[derive(Default)]
pub(crate) struct SiteCache {
    /// By module number and file offset.
    sites: FxHashMap<(u32, FileOffset), Site>,
    follows_call: FxHashMap<(u32, FileOffset), bool>,
    rules: Vec<Rule>,
}

impl SiteCache {
    #[inline]
    pub fn get(&self, module: &Module, file_offset: FileOffset) -> Option<(LocationId, &Rule)> {
        let site = self.sites.get(&(module.number, file_offset))?;
        Some((site.location, &self.rules[site.rule? as usize]))
    }

    pub fn follows_call(&self, module: &Module, file_offset: FileOffset) -> Option<bool> {
        self.follows_call.get(&(module.number, file_offset)).copied()
    }
}

#[derive(Default)]
pub(crate) struct Sites {
    pub cache: SiteCache,
    libraries: FxHashMap<u32, LibraryId>,
    /// By path and build id, so that a binary that is closed and opened again keeps its row.
    rows: FxHashMap<(String, String, bool), LibraryId>,
    rule_indices: FxHashMap<Rule, u32>,
    /// The modules that `walk_tables` knows to have frames.
    sampled: FxHashSet<u32>,
    to_name: FxHashMap<u32, Request>,
    pub namer: Namer,
    pub table_budget: TableBudget,
    pub walk_tables: WalkTables,
}

impl Sites {
    #[inline]
    pub fn location(
        &mut self,
        builder: &mut Builder,
        module: &Arc<Module>,
        file_offset: FileOffset,
    ) -> LocationId {
        let known = self.cache.sites.get(&(module.number, file_offset)).map(|site| site.location);
        known.unwrap_or_else(|| self.add(builder, module, file_offset, |address| address))
    }

    #[inline]
    pub fn location_and_rule(
        &mut self,
        builder: &mut Builder,
        module: &Arc<Module>,
        file_offset: FileOffset,
        kind: FrameKind,
    ) -> (LocationId, &Rule) {
        let (location, rule) = match self.cache.sites.get(&(module.number, file_offset)) {
            Some(&Site { location, rule: Some(rule) }) => (location, rule),
            _ => self.learn_rule(builder, module, file_offset, kind),
        };
        (location, &self.cache.rules[rule as usize])
    }

    pub fn follows_call(&mut self, module: &Module, file_offset: FileOffset) -> bool {
        *self.cache.follows_call.entry((module.number, file_offset)).or_insert_with(|| {
            let Ok(binary) = module.binary() else { return false };
            binary.elf_address(file_offset).is_some_and(|address| binary.follows_call(address))
        })
    }

    #[cold]
    fn learn_rule(
        &mut self,
        builder: &mut Builder,
        module: &Arc<Module>,
        file_offset: FileOffset,
        kind: FrameKind,
    ) -> (LocationId, u32) {
        let rule = module.binary().ok().and_then(|binary| {
            let address = binary.elf_address(file_offset)?;
            Some(binary.unwind_rule(address, kind, || module.debug_frame_file()))
        });
        let rule =
            rule.or_else(|| module.holds_probed_instructions().then(Rule::probed_instruction));
        let rule = rule.unwrap_or(Rule::OPAQUE);
        let key = (module.number, file_offset);
        let named_at =
            |address| if rule.is_entered_by_return() { kind.resumes_at(address) } else { address };
        let known = self.cache.sites.get(&key).map(|site| site.location);
        let location = known.unwrap_or_else(|| self.add(builder, module, file_offset, named_at));
        let index = *self.rule_indices.entry(rule).or_insert_with_key(|rule| {
            self.cache.rules.push(rule.clone());
            self.cache.rules.len() as u32 - 1
        });
        self.cache.sites.insert(key, Site { location, rule: Some(index) });
        (location, index)
    }

    #[cold]
    fn add(
        &mut self,
        builder: &mut Builder,
        module: &Arc<Module>,
        file_offset: FileOffset,
        named_at: impl FnOnce(ElfAddress) -> ElfAddress,
    ) -> LocationId {
        if self.sampled.insert(module.number) {
            self.walk_tables.note_frame(module);
            if self.walk_tables.is_started() {
                warn_if_unsupported(builder, module);
            }
        }
        let library = self.library(builder, module);
        let address = module.binary().ok().and_then(|binary| binary.elf_address(file_offset));
        let address = address.map(named_at);
        let location = builder.add_location(Some(library), address.map_or(file_offset.0, |a| a.0));
        match address {
            Some(address) => {
                let has_advice = builder.definitions().libraries[library].advice.is_some();
                let new = || Request { module: module.clone(), addresses: Vec::new(), has_advice };
                let request = self.to_name.entry(module.number).or_insert_with(new);
                request.addresses.push((file_offset, address));
            }
            None if module.holds_probed_instructions() => {
                let frame = Frame { name: "[probe]".into(), identity: 0, file: None, line: 0 };
                name_location(builder, location, &Names::Found(vec![frame]));
            }
            None => name_location(builder, location, &Names::Offset(file_offset.0)),
        }
        self.cache.sites.insert((module.number, file_offset), Site { location, rule: None });
        location
    }

    pub fn library(&mut self, builder: &mut Builder, module: &Module) -> LibraryId {
        *self.libraries.entry(module.number).or_insert_with(|| {
            let path = module.path.to_string_lossy();
            let path = path.strip_suffix(" (deleted)").unwrap_or(&path);
            let build_id = module.build_id.as_deref().map(build_id_to_hex).unwrap_or_default();
            let advice = module.binary().err().filter(|_| !module.holds_probed_instructions());
            if let Some(Advice::Unusable(obstacle)) = advice {
                let warning =
                    Warning::new(WarningKind::NoNames, "{path} has no names, because {obstacle}.");
                builder.warn(warning.with("path", path).with("obstacle", obstacle).about(path));
            }
            let library = Library {
                name: builder.string(path.rsplit('/').next().unwrap_or(path)),
                path: builder.string(path),
                build_id: builder.string(&build_id),
                advice: advice.map(|advice| stored_advice(builder, advice)),
                by_file_offset: module.binary().is_err(),
                ..Library::default()
            };
            if build_id.is_empty() {
                return builder.add_library(library);
            }
            let row = self.rows.entry((path.into(), build_id, library.by_file_offset));
            *row.or_insert_with(|| builder.add_library(library))
        })
    }

    /// Hands out the new addresses and stores the names that are ready or, with `wait`, all.
    pub fn exchange_names(&mut self, builder: &mut Builder, wait: bool) {
        self.to_name.drain().for_each(|(_, request)| self.namer.ask(request));
        while let Some(answer) = self.namer.next_answer(wait) {
            self.table_budget.note(answer.module, answer.tables);
            for (file_offset, names) in &answer.names {
                if let Some(site) = self.cache.sites.get(&(answer.module, *file_offset)) {
                    name_location(builder, site.location, names);
                }
            }
            if let (Some(advice), Some(&id)) = (answer.advice, self.libraries.get(&answer.module)) {
                builder.library_mut(id).advice = Some(stored_advice(builder, &advice));
            }
            if let Some(warning) = answer.warning {
                builder.warn(Warning::verbatim(WarningKind::DamagedBinary, warning));
            }
        }
    }

    pub fn keep_only(&mut self, modules: &FxHashSet<u32>) {
        self.sampled.retain(|module| modules.contains(module));
        let before = self.libraries.len();
        self.libraries.retain(|module, _| modules.contains(module));
        if self.libraries.len() < before {
            self.cache.sites.retain(|(module, _), _| modules.contains(module));
            self.cache.follows_call.retain(|(module, _), _| modules.contains(module));
        }
    }

    pub fn renumber(&mut self, ids: &Renumbering) {
        self.cache.sites.retain(|_, site| ids.update(&mut site.location));
        self.libraries.retain(|_, id| ids.update(id));
        self.rows.retain(|_, id| ids.update(id));
        self.cache.follows_call.clear();
        self.drop_unused_rules();
    }

    fn drop_unused_rules(&mut self) {
        let SiteCache { sites, rules, .. } = &mut self.cache;
        let old_rules = std::mem::take(rules);
        let mut new_indices = vec![None; old_rules.len()];
        for index in sites.values_mut().filter_map(|site| site.rule.as_mut()) {
            let old = *index as usize;
            *index = *new_indices[old].get_or_insert_with(|| {
                rules.push(old_rules[old].clone());
                rules.len() as u32 - 1
            });
        }
        self.rule_indices = rules.iter().cloned().zip(0..).collect();
    }
}
