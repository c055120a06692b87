//! The diagnostic log of every program that records.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "SMOLDER_LOG";

/// Logs to standard error what `SMOLDER_LOG` asks for, or else what `default` does.
pub fn start(default: LevelFilter) {
    let filter = match std::env::var(VARIABLE).map(|text| text.parse::<Targets>()) {
        Ok(Ok(filter)) => filter,
        Ok(Err(error)) => {
            eprintln!("{VARIABLE} is ignored: {error}");
            Targets::new().with_default(default)
        }
        Err(_) => Targets::new().with_default(default),
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(filter).init();
}
