//! How the app words a finding, and where the finding leads.

use gtk::glib::markup_escape_text;
use smolder_analysis::{self as analysis, Direction, Query, Sentence};
use smolder_session::Session;

use crate::i18n::{N_, gettext};
use crate::text;

/// Advice that names a flag of the command line, and what the app says in its place.
const WITHOUT_FLAGS: [(&str, &str); 3] = [
    (
        "Record with --off-cpu to see what it waited for.",
        N_("Record with Waiting switched on to see what it waited for."),
    ),
    (
        "Record for longer, or at a higher --rate.",
        N_("Record for longer, or at a higher sample rate."),
    ),
    ("A lower --rate avoids that.", N_("A lower sample rate avoids that.")),
];

/// Shows a finding's evidence.
pub fn follow(session: &Session, page: analysis::Page, query: &Query) {
    // A page would otherwise open on the function that was picked earlier.
    session.highlight(None);
    session.change(|current| current.clone_from(query));
    let (name, direction) = match page {
        analysis::Page::Callgraph => ("callgraph", Some(Direction::TopDown)),
        analysis::Page::BottomUp => ("callgraph", Some(Direction::BottomUp)),
        analysis::Page::CriticalPath => ("why", None),
        analysis::Page::Samples => ("samples", None),
        analysis::Page::Frames => ("frames", None),
        analysis::Page::Bus => ("dbus", None),
        analysis::Page::Calls => ("calls", None),
        analysis::Page::Wakeups => ("wakeups", None),
        analysis::Page::Files => ("files", None),
        analysis::Page::Locks => ("locks", None),
    };
    session.show_page(name);
    if let Some(direction) = direction {
        session.set_direction(direction);
    }
}

pub fn plain(sentences: &[Sentence]) -> String {
    let fill = |sentence: &Sentence| {
        let mut sentence = sentence.clone();
        sentence.arguments.iter_mut().for_each(|(_, value)| *value = text::abridged(value));
        sentence.fill(&template(&sentence).replace('`', ""))
    };
    sentences.iter().map(fill).collect::<Vec<_>>().join(" ")
}

/// What the template puts between backticks becomes bold. Arguments stay text, whatever they hold.
pub fn markup(sentence: &Sentence) -> String {
    let template = escape(&template(sentence));
    let pieces = template.split('`').zip([false, true].into_iter().cycle());
    let template: String = pieces
        .map(|(it, is_name)| if is_name { format!("<b>{it}</b>") } else { it.into() })
        .collect();
    let mut escaped = sentence.clone();
    for (_, value) in &mut escaped.arguments {
        *value = escape(&text::abridged(value));
        // A number stays with its unit.
        if value.starts_with(|first: char| first.is_ascii_digit()) {
            *value = format!(r#"<span allow_breaks="false">{value}</span>"#);
        }
    }
    escaped.fill(&template)
}

fn template(sentence: &Sentence) -> String {
    sentence.translated_template(|text| {
        let reworded = WITHOUT_FLAGS.iter().find(|(with_flag, _)| *with_flag == text);
        gettext(reworded.map_or(text, |(_, without)| without))
    })
}

fn escape(plain: &str) -> String {
    markup_escape_text(&text::printable(plain)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let sentence = Sentence::new("In `{function}`.").with("function", "</script><b>`&");
        assert_eq!(markup(&sentence), "In <b>&lt;/script&gt;&lt;b&gt;`&amp;</b>.");
        assert_eq!(plain(&[sentence]), "In </script><b>`&.");
    }
}
