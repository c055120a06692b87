//! Translation. Sentences are translated whole, and their values have names: `{count}`.

use std::env;
use std::ffi::CStr;
use std::fmt::Display;

pub use gettextrs::gettext;
use gettextrs::{LocaleCategory, bind_textdomain_codeset, bindtextdomain, setlocale, textdomain};
pub use smolder_analysis::N_;
use smolder_analysis::Sentence;

const DOMAIN: &str = "smolder";
const INSTALLED_CATALOGUES: &str = match option_env!("SMOLDER_LOCALEDIR") {
    Some(directory) => directory,
    None => "/usr/share/locale",
};

/// Must run before any thread starts. `SMOLDER_LOCALEDIR` overrides the built-in directory.
#[allow(unsafe_code)]
pub fn init() {
    // SAFETY: `main` calls this first, so no other thread can be reading the locale.
    unsafe { setlocale(LocaleCategory::LcAll, "") };
    let symbol = |item| {
        // SAFETY: the result is a C string that lasts until the locale changes, and is read at once.
        unsafe { CStr::from_ptr(libc::nl_langinfo(item)) }.to_str().ok()?.chars().next()
    };
    // A locale that does not group digits, such as C, gets a separator all the same.
    let decimal = symbol(libc::RADIXCHAR).unwrap_or('.');
    let thousands = symbol(libc::THOUSEP).unwrap_or(if decimal == '.' { ',' } else { '\u{202f}' });
    smolder_analysis::text::set_punctuation(decimal, thousands);

    let directory = env::var_os("SMOLDER_LOCALEDIR").unwrap_or(INSTALLED_CATALOGUES.into());
    let bound = bindtextdomain(DOMAIN, directory)
        .and_then(|_| bind_textdomain_codeset(DOMAIN, "UTF-8"))
        .and_then(|_| textdomain(DOMAIN));
    if let Err(error) = bound {
        eprintln!("smolder-gui: translations are unavailable: {error}");
    }
}

pub fn gettext_f(template: &str, values: &[(&'static str, &dyn Display)]) -> String {
    fill(&gettext(template), values)
}

/// Chooses the plural form for `count`, which fills `{count}`.
pub fn ngettext_f(
    one: &str,
    many: &str,
    count: u64,
    values: &[(&'static str, &dyn Display)],
) -> String {
    // Plural rules look only at the last digits, and at whether the number is small.
    let form = u32::try_from(count).unwrap_or((count % 1_000_000) as u32 + 1_000_000);
    let count = smolder_analysis::text::count(count as f64);
    let values = [values, &[("count", &count)]].concat();
    fill(&gettextrs::ngettext(one, many, form), &values)
}

fn fill(template: &str, values: &[(&'static str, &dyn Display)]) -> String {
    let arguments = values.iter().map(|(name, value)| (*name, value.to_string())).collect();
    Sentence { arguments, ..Sentence::new("") }.fill(template)
}
