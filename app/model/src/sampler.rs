//! How a recording's samples were taken, or the format that they came in.

use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Sampler {
    #[default]
    Unstated,
    Embedded,
    Daemon,
    Helper,
    Timer,
    /// Only other sources were recorded.
    None,
    Sysprof,
    Perf,
    PerfScript,
    Pprof,
    Folded,
    Gprof,
    V8,
    Speedscope,
    Bpftrace,
    /// One of a later release, by its name.
    Unknown(String),
}

/// Files and JSON depend on these names, so they never change.
static NAMES: [(Sampler, &str); 15] = [
    (Sampler::Unstated, ""),
    (Sampler::Embedded, "embedded"),
    (Sampler::Daemon, "daemon"),
    (Sampler::Helper, "helper"),
    (Sampler::Timer, "timer"),
    (Sampler::None, "none"),
    (Sampler::Sysprof, "sysprof"),
    (Sampler::Perf, "perf"),
    (Sampler::PerfScript, "perf script"),
    (Sampler::Pprof, "pprof"),
    (Sampler::Folded, "folded"),
    (Sampler::Gprof, "gprof"),
    (Sampler::V8, "v8"),
    (Sampler::Speedscope, "speedscope"),
    (Sampler::Bpftrace, "bpftrace"),
];

impl Sampler {
    pub fn named(name: &str) -> Self {
        let known = NAMES.iter().find(|(_, known)| *known == name);
        known.map_or_else(|| Self::Unknown(name.into()), |(sampler, _)| sampler.clone())
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Unknown(name) => name,
            _ => NAMES.iter().find(|(known, _)| known == self).map_or("", |(_, name)| name),
        }
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
