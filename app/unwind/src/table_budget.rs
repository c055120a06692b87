//! Bounds the memory of symbol tables and DWARF, which can always be read again.

use std::sync::Weak;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::Module;

const BUDGET: usize = 32 << 20;
/// Tables are kept this many times as long as the work on them took. So a recording that needs
/// more than the budget spends little on reading them again.
const LIFE_PER_WORK: u32 = 20;

/// One round of naming in a module's tables.
pub(crate) struct TableUse {
    pub module: Weak<Module>,
    /// Of all its tables afterwards.
    pub byte_size: usize,
    pub work: Duration,
}

struct Loaded {
    module: Weak<Module>,
    byte_size: usize,
    last_used: Instant,
    kept_until: Instant,
}

#[derive(Default)]
pub(crate) struct TableBudget {
    /// By module number.
    loaded: FxHashMap<u32, Loaded>,
}

impl TableBudget {
    pub fn note(&mut self, number: u32, used: TableUse) {
        let TableUse { module, byte_size, work } = used;
        let now = Instant::now();
        let earlier = self.loaded.get(&number).map_or(now, |loaded| loaded.kept_until);
        let kept_until = earlier + work * LIFE_PER_WORK;
        self.loaded.insert(number, Loaded { module, byte_size, last_used: now, kept_until });
    }

    /// Drops the least recently used tables until the rest fit.
    pub fn enforce(&mut self) {
        self.loaded.retain(|_, loaded| loaded.module.strong_count() > 0);
        let mut total: usize = self.loaded.values().map(|loaded| loaded.byte_size).sum();
        tracing::debug!(modules = self.loaded.len(), bytes = total, "tables of names");
        let now = Instant::now();
        let expired = self.loaded.iter().filter(|(_, loaded)| loaded.kept_until <= now);
        let mut by_age: Vec<_> = expired.map(|(&number, it)| (it.last_used, number)).collect();
        by_age.sort_unstable();
        for (_, number) in by_age {
            if total <= BUDGET {
                break;
            }
            let loaded = &self.loaded[&number];
            if loaded.module.upgrade().is_none_or(|module| module.try_drop_tables()) {
                total -= loaded.byte_size;
                self.loaded.remove(&number);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::sync::Arc;

    use smolder_symbols::Frame;

    use super::*;
    use crate::ModuleSource;

    fn this_program() -> Arc<Module> {
        let source = ModuleSource::File(File::open("/proc/self/exe").unwrap());
        Arc::new(Module::new("/bin/mill".as_ref(), None, source, Arc::default()))
    }

    fn entry_frames(module: &Module) -> Vec<Frame> {
        let mut frames = Vec::new();
        module.with_symbolizer(|it| it.lookup(it.binary().entry_point(), &mut frames));
        frames
    }

    #[test]
    fn the_oldest_cheap_tables_go_and_give_the_same_names_later() {
        let mut budget = TableBudget::default();
        let modules = [3600, 0, 0, 0].map(|seconds| {
            let module = this_program();
            assert_eq!(&*entry_frames(&module)[0].name, "_start");
            let work = Duration::from_secs(seconds);
            let used = TableUse { module: Arc::downgrade(&module), byte_size: BUDGET / 3, work };
            budget.note(module.number, used);
            module
        });
        budget.enforce();
        let is_loaded =
            |module: &Arc<Module>| module.with_symbolizer(|it| it.byte_size()) > Some(0);
        assert_eq!(modules.each_ref().map(is_loaded), [true, false, true, true]);
        assert_eq!(entry_frames(&modules[1]), entry_frames(&modules[0]));
    }
}
