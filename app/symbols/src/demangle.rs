//! Turns a linker's name for a function into the programmer's.

use std::fmt::{self, Write};
use std::hash::BuildHasher;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use rustc_hash::FxBuildHasher;

const MAX_NAME: usize = 8 << 10;
/// Enough for templates that nest about a hundred deep, within a thread's usual stack.
const MAX_RECURSION: u32 = 640;

/// What compilers append to the parts and specialised copies of a function, as in `f.isra.0.cold`.
const COPY_SUFFIXES: [&str; 9] = [
    "cold",
    "part",
    "isra",
    "constprop",
    "localalias",
    "specialized",
    "lto_priv",
    "llvm",
    "__uniq",
];

#[derive(Debug, PartialEq)]
pub(crate) struct Demangled {
    pub name: String,
    /// A hash of what the name leaves out: C++ parameters, or Rust's hash. 0 if there is nothing.
    pub signature: u64,
}

/// The name that Smolder shows for a symbol: demangled, without C++ parameters, Rust hashes,
/// symbol versions and suffixes such as `.cold`.
pub fn display_name(symbol: &str) -> String {
    demangle(without_suffixes(symbol)).name
}

pub(crate) fn without_suffixes(symbol: &str) -> &str {
    let unversioned = without_version(symbol);
    let mut base = unversioned;
    let mut rest = unversioned;
    while let Some((front, last)) = rest.rsplit_once('.').filter(|(front, _)| !front.is_empty()) {
        if COPY_SUFFIXES.contains(&last) {
            base = front;
        } else if !last.bytes().all(|byte| byte.is_ascii_digit()) {
            break;
        }
        rest = front;
    }
    base
}

pub(crate) fn without_version(symbol: &str) -> &str {
    match symbol.split_once('@') {
        Some((name, version)) if version != "plt" && !name.is_empty() => name,
        _ => symbol,
    }
}

pub(crate) fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || is_rust(symbol)
}

pub(crate) fn is_rust(symbol: &str) -> bool {
    let has_hash = symbol.starts_with("_ZN") && symbol.contains("17h");
    (symbol.starts_with("_R") || has_hash) && rustc_demangle::try_demangle(symbol).is_ok()
}

pub(crate) fn demangle(symbol: &str) -> Demangled {
    // Rust goes first, because its older names are valid C++ names too.
    let demangled = demangle_rust(symbol).or_else(|| demangle_cpp(symbol));
    demangled.unwrap_or_else(|| Demangled { name: symbol.to_owned(), signature: 0 })
}

fn demangle_rust(symbol: &str) -> Option<Demangled> {
    if !is_rust(symbol) {
        return None;
    }
    let mut name = String::new();
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    // The newer scheme spells out everything but the crate that instantiated a generic.
    let signature = if symbol.starts_with("_R") { 0 } else { hash(symbol) };
    Some(Demangled { name, signature })
}

fn demangle_cpp(symbol: &str) -> Option<Demangled> {
    let encoding = symbol.strip_prefix("_Z")?;
    if let Some(target) = thunk_target(encoding) {
        let name = format!("thunk to {}", demangle_cpp(&format!("_Z{target}"))?.name);
        return Some(Demangled { name, signature: hash(symbol) });
    }
    // A signature that the parser does not know is left over, and the name before it still serves.
    let limit = ParseOptions::default().recursion_limit(MAX_RECURSION);
    let (parsed, rest) = match Symbol::with_tail_and_options(symbol, &limit) {
        Ok(parsed) => parsed,
        Err(cpp_demangle::error::Error::TooMuchRecursion) => return outermost_template(symbol),
        Err(_) => return None,
    };
    let print = |options: DemangleOptions| {
        let mut text = Capped::default();
        let outcome =
            parsed.structured_demangle(&mut text, &options.recursion_limit(MAX_RECURSION));
        (text.0, outcome.is_ok())
    };
    let short = DemangleOptions::new().no_params().no_return_type().hide_expression_literal_types();
    let name = match print(short) {
        (text, true) => {
            let qualifiers = [" &&", " &", " const"].iter();
            abridge(qualifiers.fold(&text, |text, end| text.strip_suffix(end).unwrap_or(text)))
        }
        (text, false) if text.len() > MAX_NAME => abridge(&text) + "…",
        _ => return outermost_template(symbol),
    };
    // The text rather than the symbol, because one constructor has several symbols.
    let signature = match print(DemangleOptions::new()) {
        (full, true) => hash((full, rest)),
        _ => hash(symbol),
    };
    Some(Demangled { name, signature })
}

/// For a name whose arguments cannot be spelled out: what precedes them, as in `mill::grind<…>`.
fn outermost_template(symbol: &str) -> Option<Demangled> {
    let end = if symbol.starts_with("_ZN") { "E" } else { "" };
    let options = DemangleOptions::new().no_params();
    let name = symbol.match_indices('I').take(16).find_map(|(arguments, _)| {
        let mut text = Capped::default();
        let parsed = Symbol::new(format!("{}{end}", &symbol[..arguments])).ok()?;
        parsed.structured_demangle(&mut text, &options).ok()?;
        Some(text.0)
    })?;
    Some(Demangled { name: abridge(&name) + "<…>", signature: hash(symbol) })
}

/// A symbol can refer to its own parts, so its text can be exponentially longer.
#[derive(Default)]
struct Capped(String);

impl Write for Capped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Spells the standard library's types as programmers do, or they would bury the function's name.
pub(crate) fn abridge(name: &str) -> String {
    let mut name = name.replace("[abi:cxx11]", "").replace("::__cxx11::", "::");
    name = name.replace("std::__1::", "std::");
    for default in [", std::allocator<", ", std::default_delete<", ", std::char_traits<"] {
        let mut from = 0;
        while let Some(start) = name[from..].find(default).map(|found| from + found) {
            from = start + default.len();
            if let Some(end) = end_of_outer_list(&name[from..]) {
                let gap = if name[..start].ends_with('>') { " " } else { "" };
                name.replace_range(start..from + end, gap);
                from = start;
            }
        }
    }
    name = name.replace("std::basic_string<char> >", "std::string>");
    name.replace("std::basic_string<char>", "std::string")
}

/// In text that starts inside a list of template arguments: where the list around that one ends,
/// if it has no further argument.
fn end_of_outer_list(text: &str) -> Option<usize> {
    let mut depth = 1;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'<') - i32::from(byte == b'>');
        depth == 0
    })?;
    text[end..].starts_with("> >").then_some(end + 2)
}

/// Skips the `this` adjustment of `Th<offset>_` and `Tv<offset>_<offset>_`.
fn thunk_target(encoding: &str) -> Option<&str> {
    let target = match encoding.split_at_checked(2)? {
        ("Th", rest) => rest.split_once('_')?.1,
        ("Tv", rest) => rest.splitn(3, '_').nth(2)?,
        _ => return None,
    };
    (!target.starts_with('T')).then_some(target)
}

/// Orders the names of one function: the lowest is the one that programmers call it by.
pub(crate) fn obscurity(symbol: &[u8]) -> (usize, usize) {
    // The vDSO's plain names would pass for the C library's functions, which call them.
    if symbol.starts_with(b"__vdso_") {
        return (0, 0);
    }
    (symbol.iter().take_while(|&&byte| byte == b'_').count(), symbol.len())
}

pub(crate) fn hash(value: impl std::hash::Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("main", "main"),
            ("f", "f"),
            ("Run", "Run"),
            ("grind.constprop.0.isra.0.cold", "grind"),
            ("grind._omp_fn.0", "grind._omp_fn.0"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("memcpy@plt", "memcpy@plt"),
            ("_ZN4mill5grindEid.cold", "mill::grind"),
            ("_ZNK4mill5Stone4nameB5cxx11Ev", "mill::Stone::name"),
            ("_ZNKR5Stone4turnEv", "Stone::turn"),
            ("_Z3maxIiET_S0_S0_", "max<int>"),
            ("_ZThn16_N4mill5Stone4turnEv", "thunk to mill::Stone::turn"),
            ("_ZN4mill5grind17h0123456789abcdefE.llvm.4711", "mill::grind"),
            ("_RNvCs15kBYyAo9fc_4mill5grind", "mill::grind"),
            (
                "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc",
                "std::string::append",
            ),
            ("_ZNSt6vectorIS_IiSaIiEESaIS1_EE5clearEv", "std::vector<std::vector<int> >::clear"),
            (
                "_ZSt4swapIiENSt9enable_ifIXsrSt6__and_IJSt6__not_ISt15__is_tuple_likeIT_EE\
                 St21is_move_constructibleIS4_ESt18is_move_assignableIS4_EEE5valueEvE4typeERS4_SE_",
                "std::swap<int>",
            ),
            ("_Z!not a name", "_Z!not a name"),
        ] {
            assert_eq!(display_name(symbol), name);
        }
    }

    #[test]
    fn a_name_that_doubles_at_every_step_is_cut_short() {
        let pairs = ('1'..='9').chain('A'..='Y').map(|last| format!("S0_IS{last}_S{last}_E"));
        let name = display_name(&format!("_Z1fI1pIiiE{}Evv", String::from_iter(pairs)));
        assert!(name.starts_with("f<p<int, int>, p<p<") && name.ends_with('…'), "{name}");
    }

    #[test]
    fn templates_of_any_depth_keep_their_functions_name() {
        let nested = |depth: usize| {
            let name = format!("{}i{}", "4WrapI".repeat(depth), "E".repeat(depth));
            display_name(&format!("_ZN4mill4deepI{name}EEvv"))
        };
        assert_eq!(nested(80).matches("Wrap<").count(), 80);
        for depth in (1..400).chain([100_000]) {
            assert!(nested(depth).starts_with("mill::deep<"), "{depth}");
        }
        assert_eq!(nested(5000), "mill::deep<…>");
    }

    #[test]
    fn overloads_differ_and_constructor_variants_do_not() {
        assert_ne!(demangle("_Z5grindi"), demangle("_Z5grindd"));
        assert_eq!(demangle("_ZN5StoneC1Ei"), demangle("_ZN5StoneC2Ei"));
        assert_eq!(demangle("_ZN5StoneC2Ei"), demangle("_ZN5StoneC4Ei"));
    }
}
