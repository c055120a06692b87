//! Sends segments to another machine, in place of writing them.

use std::io;
use std::sync::mpsc::{Receiver, Sender};

use smolder_model::Nanos;

use super::job::Job;
use crate::remote::link::Outbox;
use crate::remote::messages::Report;
use crate::request::Request;
use crate::state::{Sealed, now};
use crate::status::Ending;
use crate::totals::{KeptTotals, Totals};

/// Minutes of a busy machine's samples.
const MAX_BACKLOG: usize = 64 << 20;

/// Gives the totals of what the other machine keeps.
pub(super) fn run(
    jobs: &Receiver<Job>,
    reports: &Outbox<Report>,
    keep_last: Option<Nanos>,
    requests: &Sender<Request>,
) -> Totals {
    let mut kept = KeptTotals::new(keep_last);
    for job in jobs {
        match job {
            Job::Add(sealed) => {
                kept.add(now(), sealed.totals);
                if let Err(cause) = send(&sealed, reports) {
                    let reason = format!("Sending the recording failed: {cause}.");
                    let _ = requests.send(Request::End(Ending::Failed(reason)));
                }
            }
            Job::BeginSnapshot => reports.send(&Report::SnapshotBegins),
            Job::EndSnapshot(_) => reports.send(&Report::SnapshotEnds),
        }
    }
    kept.sum()
}

fn send(sealed: &Sealed, reports: &Outbox<Report>) -> io::Result<()> {
    let report = Report::Segment { totals: sealed.totals, arrived: sealed.arrived };
    reports.send_with(&report, &smolder_store::pack_segment(&sealed.segment)?);
    if reports.backlog() > MAX_BACKLOG {
        let behind = MAX_BACKLOG >> 20;
        return Err(io::Error::other(format!("the connection fell {behind} MiB behind")));
    }
    Ok(())
}
