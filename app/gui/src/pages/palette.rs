//! The colours of frames: a hue for each library, and a tone of it for each function.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{Mutex, PoisonError};

use gtk::gdk::RGBA;
use smolder_analysis::{Label, Matches, View};
use smolder_model::KERNEL_LIBRARY;

use crate::widgets::colors;

/// In degrees, those that differ most first. None comes near red, which means late or failed.
const HUES: [f32; 9] = [252.0, 150.0, 305.0, 100.0, 195.0, 335.0, 125.0, 222.0, 280.0];
const KERNEL_HUE: f32 = 64.0;
/// So many libraries, those that cover most, never share a hue.
pub const LEGEND_LENGTH: usize = 7;
const TONES: u64 = 5;

/// Indices of [`HUES`] by library name, so that a library keeps its hue across pages and filters.
static GIVEN_HUES: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

pub struct Palette {
    view: View,
    /// By library name.
    hues: HashMap<String, f32>,
    /// Those that cover most.
    libraries: Vec<String>,
}

impl Palette {
    /// `frames` are those of a picture, each with the area that it covers.
    pub fn new(view: &View, frames: impl Iterator<Item = (Label, f64)>) -> Self {
        let named = frames.map(|(label, area)| (view.library_name_of(label), area));
        let mut areas = largest_first(named.filter(|(name, _)| !name.is_empty()));
        let libraries = areas.iter().take(LEGEND_LENGTH).map(|it| it.0.to_owned()).collect();
        areas.retain(|(name, _)| *name != KERNEL_LIBRARY);

        let mut given = GIVEN_HUES.lock().unwrap_or_else(PoisonError::into_inner);
        give_hues(&areas, &mut given);
        let mut hues: HashMap<_, _> =
            given.iter().map(|(name, &hue)| (name.clone(), HUES[hue])).collect();
        hues.insert(KERNEL_LIBRARY.into(), KERNEL_HUE);
        Self { view: view.clone(), hues, libraries }
    }

    pub fn color(&self, label: Label, dark: bool) -> RGBA {
        let library = self.view.library_name_of(label);
        let name = match label {
            Label::Function(function) => self.view.profile().function_name(function),
            Label::Fold(_) if !library.is_empty() => library,
            _ => return neutral(dark),
        };
        // Where there are no libraries, as in folded stacks, functions take all the hues.
        let source = if library.is_empty() { name } else { library };
        let any_hue = || HUES[(hash(source) % HUES.len() as u64) as usize];
        fill(self.hues.get(library).copied().unwrap_or_else(any_hue), tone(name), dark)
    }

    pub fn legend(&self, dark: bool) -> Vec<(String, RGBA)> {
        let entry = |name: &String| {
            let short = name.split(".so").next().unwrap_or(name);
            (short.to_owned(), fill(self.hues[name], 0.0, dark))
        };
        self.libraries.iter().map(entry).collect()
    }
}

/// Adds up the areas of each key.
pub fn largest_first<Key: Ord>(areas: impl Iterator<Item = (Key, f64)>) -> Vec<(Key, f64)> {
    let mut sums = BTreeMap::new();
    for (key, area) in areas {
        *sums.entry(key).or_insert(0.0) += area;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    sums
}

/// A library keeps its hue, unless it is in the legend after another of that hue.
/// The others get the hue that covers least so far.
fn give_hues(areas: &[(&str, f64)], given: &mut BTreeMap<String, usize>) {
    let mut covered = [0.0; HUES.len()];
    let (legend, rest) = areas.split_at(LEGEND_LENGTH.min(areas.len()));
    for (libraries, is_legend) in [(legend, true), (rest, false)] {
        let mut without_hue = Vec::new();
        for &(name, area) in libraries {
            match given.get(name) {
                Some(&hue) if !is_legend || covered[hue] == 0.0 => covered[hue] += area,
                _ => without_hue.push((name, area)),
            }
        }
        for (name, area) in without_hue {
            let least = (0..HUES.len()).min_by(|&a, &b| covered[a].total_cmp(&covered[b]));
            let hue = least.unwrap_or_default();
            covered[hue] += area;
            given.insert(name.to_owned(), hue);
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// From -1 to 1. A function has the same tone everywhere.
pub fn tone(name: &str) -> f32 {
    ((hash(name) >> 32) % TONES) as f32 / (TONES - 1) as f32 * 2.0 - 1.0
}

fn fill(hue: f32, tone: f32, dark: bool) -> RGBA {
    let hue = hue + 7.0 * tone;
    if dark {
        colors::oklch(0.485 + 0.04 * tone, 0.09, hue)
    } else {
        colors::oklch(0.83 + 0.045 * tone, 0.092 - 0.016 * tone, hue)
    }
}

/// Softens any colour enough to carry text.
pub fn shade(color: RGBA, tone: f32, dark: bool) -> RGBA {
    if dark {
        colors::mix(color, colors::rgb(0x1e1e1e), 0.45 - 0.08 * tone)
    } else {
        colors::mix(color, RGBA::WHITE, 0.48 + 0.1 * tone)
    }
}

/// For what is not code, such as a process.
pub fn neutral(dark: bool) -> RGBA {
    colors::rgb(if dark { 0x46464c } else { 0xdcdce0 })
}

/// While there is a search, what it found stands out and the rest fades.
pub fn marked(color: RGBA, label: Label, matches: Option<&Matches>, dark: bool) -> RGBA {
    let Some(matches) = matches else { return color };
    if label.function().is_some_and(|function| matches.contains(function)) {
        return colors::rgb(if dark { 0xf6d32d } else { 0x813d9c });
    }
    colors::mix(color, colors::rgb(if dark { 0x28282a } else { 0xf4f4f5 }), 0.65)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fill_carries_text_and_none_is_red() {
        for hue in HUES.into_iter().chain([KERNEL_HUE]) {
            for tone in [-1.0, 0.0, 1.0] {
                for dark in [false, true] {
                    let fill = fill(hue, tone, dark);
                    let ink = colors::ink_on(fill);
                    assert!(colors::contrast(fill, ink) >= 4.5, "{hue} {tone} {fill}");
                    assert_eq!(ink == RGBA::WHITE, dark);
                    // Red has about as little green as blue.
                    let is_red = fill.red() > fill.green().max(fill.blue())
                        && (fill.green() - fill.blue()).abs() < 0.08;
                    assert!(!is_red, "{hue} {tone} {fill}");
                }
            }
        }
    }

    #[test]
    fn libraries_keep_their_hues_and_the_largest_share_none() {
        let names: Vec<String> = (0..30).map(|number| format!("lib{number}")).collect();
        let mut areas: Vec<_> =
            names.iter().zip(1..).map(|(it, n)| (&**it, 1.0 / f64::from(n))).collect();
        let mut given = BTreeMap::new();
        give_hues(&areas, &mut given);
        let first = given.clone();
        areas[..LEGEND_LENGTH].reverse();
        give_hues(&areas, &mut given);
        assert_eq!(given, first);

        areas.reverse();
        give_hues(&areas, &mut given);
        let mut hues = Vec::from_iter(areas[..LEGEND_LENGTH].iter().map(|it| given[it.0]));
        hues.sort_unstable();
        hues.dedup();
        assert_eq!(hues.len(), LEGEND_LENGTH);
    }
}
