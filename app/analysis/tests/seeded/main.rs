//! Seeded tests on constructed profiles, whose right answers are known.

mod calls;
mod charting;
mod comparing;
mod critical;
mod findings;
mod frames;
mod made;
mod properties;
mod simplifying;
mod states;
mod weights;
