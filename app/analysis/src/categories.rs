//! Rules on function and library names: kinds of work, such as layout or locking, and the frames
//! that simplified stacks fold.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, OnceLock};

use smolder_model::{CodeKind, FunctionId, Id, Snapshot};

use crate::{Error, N_};

const BUILT_IN: &str = include_str!("categories.conf");
const BUILT_IN_FOLDS: &str = include_str!("folds.conf");
const GREY: [u8; 3] = [0x9a, 0x99, 0x96];

/// The names in the built-in files, so that they are translated.
const _: &[&str] = &[
    N_("Kernel"),
    N_("Memory"),
    N_("Locks"),
    N_("Input and Output"),
    N_("Main Loop"),
    N_("Layout"),
    N_("Paint"),
    N_("Style"),
    N_("Text"),
    N_("Graphics Driver"),
    N_("D-Bus"),
    N_("Interpreter"),
    N_("Garbage Collection"),
    N_("Dynamic Linking"),
    N_("Compression and Cryptography"),
    N_("Start-up"),
    N_("Thread Start"),
    N_("Signal Emission"),
    N_("Object Construction"),
    N_("Closure"),
    N_("Foreign Call"),
    N_("System Call"),
    N_("Page Fault"),
    N_("Widget Measuring"),
    N_("Widget Allocation"),
    N_("Widget Snapshot"),
    N_("Widget Mapping"),
    N_("Style Validation"),
    N_("Render Nodes"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CategoryId(u8);

impl CategoryId {
    /// Code that no rule covers.
    pub const OTHER: Self = Self(0);

    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Category {
    /// The built-in ones can be translated.
    pub name: String,
    /// Red, green and blue.
    pub color: [u8; 3],
    /// What its functions call belongs to it too, unless another rule says otherwise.
    inherited: bool,
    /// Below another rule's fold, its own folded frames become part of that one.
    pub joins: bool,
}

impl Category {
    fn new(name: &str) -> Self {
        Self { name: name.into(), color: GREY, inherited: true, joins: false }
    }
}

/// Patterns, of which the first that matches wins.
#[derive(Clone, Debug, Default)]
struct Rules {
    patterns: Vec<(String, CategoryId)>,
    /// How many at the end are built in. Those name native code, whatever a script calls its own.
    built_in: usize,
}

impl Rules {
    fn append(&mut self, later: Self) {
        self.patterns.extend(later.patterns);
        self.built_in = later.built_in;
    }

    fn first_fit(&self, name: &str, is_script: bool) -> Option<CategoryId> {
        let count = self.patterns.len() - if is_script { self.built_in } else { 0 };
        self.patterns[..count].iter().find(|rule| fits(&rule.0, name)).map(|rule| rule.1)
    }
}

#[derive(Clone, Debug)]
pub struct Categories {
    categories: Vec<Category>,
    functions: Rules,
    libraries: Rules,
    folds: Rules,
    glue: Rules,
}

impl Categories {
    pub fn built_in() -> Self {
        let categories = Self::without_rules(vec![Category::new(N_("Other"))]).extended(BUILT_IN);
        let categories = categories.and_then(|it| it.extended(BUILT_IN_FOLDS));
        let mut categories = categories.expect("the built-in rules are valid");
        for rules in [&mut categories.functions, &mut categories.folds, &mut categories.glue] {
            rules.built_in = rules.patterns.len();
        }
        categories
    }

    fn without_rules(categories: Vec<Category>) -> Self {
        let [functions, libraries, folds, glue] = Default::default();
        Self { categories, functions, libraries, folds, glue }
    }

    /// Adds the rules of a categories file, which win over those already there.
    pub fn extended(self, text: &str) -> Result<Self, Error> {
        let mut extended = Self::without_rules(self.categories);
        let mut section = None;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (index, line) in text.split(['\n', '\r']).enumerate() {
            extended
                .read_line(without_comment(line), &mut section)
                .map_err(|reason| Error::BadCategories { line: index + 1, reason })?;
        }
        extended.functions.append(self.functions);
        extended.libraries.append(self.libraries);
        extended.folds.append(self.folds);
        extended.glue.append(self.glue);
        Ok(extended)
    }

    pub fn get(&self, id: CategoryId) -> &Category {
        &self.categories[id.index()]
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = CategoryId> + use<> {
        (0..self.categories.len() as u8).map(CategoryId)
    }

    fn read_line(
        &mut self,
        line: &str,
        section: &mut Option<CategoryId>,
    ) -> Result<(), &'static str> {
        if line.is_empty() {
            return Ok(());
        }
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            *section = Some(self.named(name.trim())?);
            return Ok(());
        }
        let id = section.ok_or(N_("a [Category] line must come first"))?;
        let (key, value) = line.split_once('=').ok_or(N_("expected `key = value`"))?;
        let value = value.trim().trim_matches('"');
        let category = &mut self.categories[id.index()];
        let rules = value.split_whitespace().map(|pattern| (pattern.to_owned(), id));
        match key.trim() {
            "functions" => self.functions.patterns.extend(rules),
            "libraries" => self.libraries.patterns.extend(rules),
            "color" => {
                category.color = parse_color(value).ok_or(N_("a color looks like #3584e4"))?
            }
            "inherit" => {
                category.inherited = value.parse().or(Err(N_("inherit is true or false")))?
            }
            "fold" => self.folds.patterns.extend(rules),
            "glue" => self.glue.patterns.extend(rules),
            "joins" => category.joins = value.parse().or(Err(N_("joins is true or false")))?,
            _ => {
                return Err(N_(
                    "the keys are functions, libraries, color, inherit, fold, joins and glue",
                ));
            }
        }
        Ok(())
    }

    fn named(&mut self, name: &str) -> Result<CategoryId, &'static str> {
        if let Some(id) = self.ids().find(|&id| self.get(id).name.eq_ignore_ascii_case(name)) {
            return Ok(id);
        }
        if self.categories.len() == usize::from(u8::MAX) {
            return Err(N_("there can be at most 255 categories"));
        }
        self.categories.push(Category::new(name));
        Ok(CategoryId(self.categories.len() as u8 - 1))
    }
}

/// After other text, a `#` starts a comment only as a word of its own, since colours have one too.
fn without_comment(line: &str) -> &str {
    let line = line.trim();
    let starts = [" # ", "\t# ", " ;", "\t;"].into_iter().filter_map(|start| line.find(start));
    if line.starts_with(['#', ';']) {
        ""
    } else {
        line[..starts.min().unwrap_or(line.len())].trim_end()
    }
}

fn parse_color(text: &str) -> Option<[u8; 3]> {
    let digits = text.strip_prefix('#').filter(|digits| digits.len() == 6)?;
    let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    Some([red, green, blue])
}

/// Whether a name fits a pattern in which `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    if !pattern.starts_with('*') && pattern.as_bytes().first() != name.as_bytes().first() {
        return false;
    }
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

fn fit_of_function(rules: &Rules, profile: &Snapshot, function: FunctionId) -> Option<CategoryId> {
    let is_script = profile.script_file(&profile.functions[function]).is_some();
    rules.first_fit(profile.function_name(function), is_script)
}

/// A frame's category, and the one that it hands down to its callees.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Inherited {
    pub own: CategoryId,
    handed_down: CategoryId,
}

/// Applies categories to one profile, looking at each function's name at most once.
pub(crate) struct Classifier {
    profile: Arc<Snapshot>,
    categories: Categories,
    libraries: Vec<Option<CategoryId>>,
    kernel: Option<CategoryId>,
    functions: FirstFits,
    folds: FirstFits,
    glue: OnceLock<Vec<FunctionId>>,
}

impl Classifier {
    pub fn new(profile: Arc<Snapshot>, categories: Categories) -> Self {
        let of_library = |name: &str| categories.libraries.first_fit(name, false);
        let libraries =
            profile.libraries.iter().map(|it| of_library(&profile.strings[it.name])).collect();
        Self {
            kernel: of_library("[kernel]"),
            functions: FirstFits::new(&profile),
            folds: FirstFits::new(&profile),
            glue: OnceLock::new(),
            profile,
            categories,
            libraries,
        }
    }

    pub fn categories(&self) -> &Categories {
        &self.categories
    }

    /// The category of `function` when `caller`, whose category is `above`, calls it.
    pub fn step(
        &self,
        above: Inherited,
        caller: Option<FunctionId>,
        function: FunctionId,
    ) -> Inherited {
        // A library's rule holds only on the way in, so that it does not undo a function's rule.
        let entered = || {
            let library = self.by_library(function);
            let stays_inside = library == caller.and_then(|caller| self.by_library(caller));
            library.filter(|_| !stays_inside || above.own != above.handed_down)
        };
        let own = self.by_name(function).or_else(entered).unwrap_or(above.handed_down);
        let handed_down = if self.categories.get(own).inherited { own } else { above.handed_down };
        Inherited { own, handed_down }
    }

    fn by_library(&self, function: FunctionId) -> Option<CategoryId> {
        let function = &self.profile.functions[function];
        let by_name = function.library.and_then(|library| self.libraries[library.index()]);
        by_name.or(self.kernel.filter(|_| function.kind == CodeKind::Kernel))
    }

    fn by_name(&self, function: FunctionId) -> Option<CategoryId> {
        self.functions.get(&self.categories.functions, &self.profile, function)
    }

    /// An interpreter's own machinery, if the frames of scripts are there to take its time.
    pub fn glue(&self) -> &[FunctionId] {
        self.glue.get_or_init(|| {
            let profile = &self.profile;
            if profile.functions.iter().all(|function| profile.script_file(function).is_none()) {
                return Vec::new();
            }
            let is_glue = |&id: &_| fit_of_function(&self.categories.glue, profile, id).is_some();
            profile.functions.ids().filter(is_glue).collect()
        })
    }

    /// The section of the rules that folds a function.
    #[inline]
    pub fn fold_rule(&self, function: FunctionId) -> Option<CategoryId> {
        self.folds.get(&self.categories.folds, &self.profile, function)
    }
}

/// For each function, what one list of rules made of it: a category, or one of the values below.
struct FirstFits(Vec<AtomicU16>);

impl FirstFits {
    const NOT_LOOKED_AT: u16 = u16::MAX;
    const NO_RULE: u16 = u16::MAX - 1;

    fn new(profile: &Snapshot) -> Self {
        Self(profile.functions.iter().map(|_| Self::NOT_LOOKED_AT.into()).collect())
    }

    #[inline]
    fn get(&self, rules: &Rules, profile: &Snapshot, function: FunctionId) -> Option<CategoryId> {
        let known = &self.0[function.index()];
        if known.load(Ordering::Relaxed) == Self::NOT_LOOKED_AT {
            let category = fit_of_function(rules, profile, function);
            known.store(category.map_or(Self::NO_RULE, |id| id.0.into()), Ordering::Relaxed);
        }
        u8::try_from(known.load(Ordering::Relaxed)).ok().map(CategoryId)
    }
}
