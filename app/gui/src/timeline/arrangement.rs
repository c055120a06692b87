//! Which tracks are pinned and hidden, and their order. Tracks go by their keys here.

use gtk::glib::Uri;

use super::track::TASK_KEY;
use crate::preferences;

pub const PREFERENCES: &str = "timeline";
/// Programs choose the names of their marks and counters, so there is no end to keys.
const MAX_REMEMBERED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Pinned,
    Listed,
    Hidden,
}

#[derive(Default)]
pub struct Arrangement {
    pinned: Vec<String>,
    hidden: Vec<String>,
    order: Vec<String>,
    /// The order is the user's, and not only that in which the tracks were first ranked.
    is_reordered: bool,
}

impl Arrangement {
    pub fn load() -> Self {
        let keys = |name| {
            let text: String = preferences::get(PREFERENCES, name).unwrap_or_default();
            let keys = text.split_whitespace().filter_map(|key| Uri::unescape_string(key, None));
            keys.map(String::from).collect::<Vec<_>>()
        };
        let order = keys("order");
        let is_reordered = !order.is_empty();
        Self { pinned: keys("pinned"), hidden: keys("hidden"), order, is_reordered }
    }

    /// Leaves out processes and threads, which the next recording will not have.
    pub fn save(&self) {
        let order = if self.is_reordered { &self.order[..] } else { &[] };
        for (name, keys) in
            [("pinned", &self.pinned[..]), ("hidden", &self.hidden), ("order", order)]
        {
            let keys = keys.iter().filter(|key| !key.starts_with(TASK_KEY)).take(MAX_REMEMBERED);
            let keys: Vec<_> = keys.map(|key| Uri::escape_string(key, Some(":"), true)).collect();
            preferences::set(PREFERENCES, name, keys.join(" "));
        }
    }

    pub fn is_default(&self) -> bool {
        self.pinned.is_empty() && self.hidden.is_empty() && !self.is_reordered
    }

    pub fn has_pins(&self) -> bool {
        !self.pinned.is_empty()
    }

    pub fn place(&self, key: &str) -> Place {
        let is_in = |keys: &[String]| keys.iter().any(|it| it == key);
        if is_in(&self.hidden) {
            Place::Hidden
        } else if is_in(&self.pinned) {
            Place::Pinned
        } else {
            Place::Listed
        }
    }

    pub fn set_place(&mut self, key: &str, place: Place) {
        self.pinned.retain(|it| it != key);
        self.hidden.retain(|it| it != key);
        match place {
            Place::Pinned => self.pinned.insert(0, key.into()),
            Place::Hidden => self.hidden.insert(0, key.into()),
            Place::Listed => {}
        }
    }

    /// Puts each new track under all that are ranked before it. The others stay where they are,
    /// so that nothing jumps about while a recording grows.
    pub fn admit(&mut self, ranked: &[&str]) {
        let may_return = |key: &str| self.is_reordered && !key.starts_with(TASK_KEY);
        self.order.retain(|key| ranked.contains(&key.as_str()) || may_return(key));
        let mut next = 0;
        for &key in ranked {
            let position = self.position(key).unwrap_or_else(|| {
                self.order.insert(next, key.into());
                next
            });
            next = next.max(position + 1);
        }
    }

    /// Lets the next ranking decide, unless the user has.
    pub fn forget_ranking(&mut self) {
        if !self.is_reordered {
            self.order.clear();
        }
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.order.iter().position(|it| it == key)
    }

    /// Gives a track the place of another, which makes way.
    pub fn move_onto(&mut self, key: &str, other: &str) {
        let Some((from, to)) = self.position(key).zip(self.position(other)) else { return };
        let moved = self.order.remove(from);
        self.order.insert(to, moved);
        self.set_place(key, self.place(other));
        self.is_reordered = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_tracks_come_by_rank_and_known_ones_stay_put() {
        let mut arrangement = Arrangement::default();
        arrangement.admit(&["bus", "cpu"]);
        arrangement.admit(&["samples", "bus", "task:1", "task:2", "cpu"]);
        arrangement.admit(&["samples", "frames", "bus", "task:2", "task:1", "cpu"]);
        assert_eq!(arrangement.order, ["samples", "frames", "bus", "task:1", "task:2", "cpu"]);

        arrangement.move_onto("cpu", "samples");
        arrangement.move_onto("frames", "bus");
        arrangement.forget_ranking();
        arrangement.admit(&["samples", "frames", "bus", "task:3"]);
        assert_eq!(arrangement.order, ["cpu", "samples", "bus", "frames", "task:3"]);
    }
}
