//! Function names without the bulk of their generics and templates.

use std::borrow::Cow;

/// Arguments up to this length, such as `<int>`, tell more than they cost.
const KEPT_ARGUMENT_BYTES: usize = 12;

/// `std::map<…>::find` for a C++ method, and `Vec<…>::drop` for Rust's `<Vec<…> as Drop>::drop`.
/// A name whose brackets do not pair up stays as it is.
pub fn short_name(name: &str) -> Cow<'_, str> {
    if !name.contains('<') {
        return name.into();
    }
    let unqualified = without_trait(name);
    let short = without_arguments(unqualified.as_deref().unwrap_or(name));
    short.filter(|short| short != name).map_or(name.into(), Cow::Owned)
}

/// `Type::method` for `<Type as Trait>::method` and for `<Type>::method`.
fn without_trait(name: &str) -> Option<String> {
    let (inside, rest) = split_group(name.strip_prefix('<')?)?;
    if !rest.starts_with("::") {
        return None;
    }
    let mut depths = depths(inside);
    let end = depths.find(|&(at, depth)| depth == 0 && inside[at..].starts_with(" as "));
    let owner = end.map_or(inside, |(at, _)| &inside[..at]);
    // A type parameter or a slice means little without its trait.
    let is_path = owner.split('<').next().is_some_and(|head| head.contains("::"));
    match end {
        Some((at, _)) if !is_path => Some(format!("{}{rest}", &inside[at + " as ".len()..])),
        _ => Some(format!("{owner}{rest}")),
    }
}

fn without_arguments(name: &str) -> Option<String> {
    let mut short = String::new();
    let mut rest = name;
    while let Some((before, after)) = rest.split_once('<') {
        short += before;
        if !takes_arguments(&short) {
            short.push('<');
            rest = after;
            continue;
        }
        let (arguments, after) = split_group(after)?;
        short.push('<');
        short += if arguments.len() <= KEPT_ARGUMENT_BYTES { arguments } else { "…" };
        short.push('>');
        rest = after;
    }
    short += rest;
    Some(short)
}

/// Whether a `<` after this text opens arguments, unlike that of Python's `<module>`.
fn takes_arguments(before: &str) -> bool {
    let is_name_end = |last: char| last.is_alphanumeric() || "_:])=".contains(last);
    let follows_name = before.ends_with(is_name_end) && !is_in_operator(before);
    follows_name || before.ends_with("< ")
}

/// Splits text that follows a `<` at the `>` that closes it.
fn split_group(text: &str) -> Option<(&str, &str)> {
    let (end, _) = depths(text).find(|&(_, depth)| depth < 0)?;
    Some((&text[..end], &text[end + 1..]))
}

/// Each character's position, with the number of angle brackets that are open after it.
fn depths(text: &str) -> impl Iterator<Item = (usize, isize)> + '_ {
    text.char_indices().scan(0, |depth, (at, character)| {
        let before = &text[..at];
        match character {
            '<' if !is_in_operator(before) => *depth += 1,
            '>' if !is_in_operator(before) && !before.ends_with('-') => *depth -= 1,
            _ => {}
        }
        Some((at, *depth))
    })
}

/// Whether an angle bracket after this text is part of the name of a C++ operator.
fn is_in_operator(before: &str) -> bool {
    let starts = ["operator", "operator<", "operator>", "operator<="];
    starts
        .into_iter()
        .filter_map(|start| before.strip_suffix(start))
        .any(|owner| !owner.ends_with(|last: char| last.is_alphanumeric() || last == '_'))
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn long_arguments_and_traits_go() {
        for (whole, short) in [
            ("std::vector<int, std::allocator<int> >::push_back", "std::vector<…>::push_back"),
            ("std::operator<< <std::char_traits<char> >", "std::operator<< <…>"),
            ("Set<std::pair<int, int> >::operator<", "Set<…>::operator<"),
            ("Cooperator<std::pair<int, int> >::operator->", "Cooperator<…>::operator->"),
            ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", "alloc::vec::Vec<T>::drop"),
            ("<a::B<<c::D as e::F>::G> as h::I<j::K>>::l::<m::N, o::P, q::R>", "a::B<…>::l::<…>"),
            ("<T as serde::de::Seed>::deserialize", "serde::de::Seed::deserialize"),
            ("<cargo::Shell>::print", "cargo::Shell::print"),
            ("drop_in_place<Box<dyn Fn() -> u8>>", "drop_in_place<…>"),
        ] {
            assert_eq!(short_name(whole), short);
        }
    }

    #[test]
    fn other_brackets_stay() {
        for name in [
            "max<int>",
            "<module>",
            "outer.<locals>.inner",
            "_load (<frozen importlib._bootstrap>)",
            "operator<=>",
            "cut<std::vector<int, std::alloc",
            "<é",
        ] {
            assert_eq!(short_name(name), name);
        }
    }
}
