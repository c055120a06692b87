//! Seeded tests on constructed profiles, whose right answers are known.

mod comparing;
mod critical;
mod findings;
mod made;
mod properties;
mod states;
mod simplifying;
mod weights;
