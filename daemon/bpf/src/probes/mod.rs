//! Probes in programs: `programs/probes.bpf.c`, its attachment to a file, and its hits.

mod hits;
mod multi_link;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use libbpf_rs::{Link, Object, ProgramAttachType, UprobeOpts};

use crate::walker::{map, program, run};
use crate::{Unavailable, open};
pub use hits::{Cookie, Hit, Hits, REGISTER_MASK};

const PROGRAM: &str = "report_hit";

pub struct Program {
    object: Object,
    has_multi_links: bool,
}

/// The probes are in place until this is dropped, which can take a tenth of a second.
pub enum Links {
    Multi(OwnedFd),
    /// Before Linux 6.10, a perf event for each site.
    Single(Vec<Link>),
}

pub fn load() -> Result<(Program, Hits), Unavailable> {
    let program = Program::load(true)?;
    if !multi_link::covers_whole_processes(program.descriptor().as_fd()) {
        return load_without_multi_links();
    }
    let hits = program.hits()?;
    Ok((program, hits))
}

/// As on a kernel before 6.10.
pub fn load_without_multi_links() -> Result<(Program, Hits), Unavailable> {
    let program = Program::load(false)?;
    let hits = program.hits()?;
    Ok((program, hits))
}

impl Program {
    fn load(has_multi_links: bool) -> Result<Self, Unavailable> {
        let mut object = open(object!("probes"))?;
        for mut program in object.progs_mut().filter(|it| has_multi_links && it.name() == PROGRAM) {
            program.set_attach_type(ProgramAttachType::TraceUprobeMulti);
        }
        let object = crate::load(object)?;
        run(&object, "note_namespace", &mut [0])?;
        Ok(Self { object, has_multi_links })
    }

    fn descriptor(&self) -> impl AsFd {
        program(&self.object, PROGRAM)
    }

    fn hits(&self) -> Result<Hits, Unavailable> {
        Ok(Hits::new(&map(&self.object, "hits"), &map(&self.object, "lost_hits"))?)
    }

    /// `sites` are offsets in `file`. Without a `pid`, they are probed in every process that maps
    /// it. `None` if the process is gone.
    pub fn attach(
        &self,
        file: &File,
        sites: &[(u64, Cookie)],
        pid: Option<i32>,
    ) -> io::Result<Option<Links>> {
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let links = if self.has_multi_links {
            let (offsets, cookies): (Vec<u64>, Vec<u64>) =
                sites.iter().map(|(offset, cookie)| (*offset, cookie.to_word())).unzip();
            let pid = pid.unwrap_or(0);
            multi_link::create(self.descriptor().as_fd(), &path, &offsets, &cookies, pid)
                .map(Links::Multi)
        } else {
            self.attach_singly(&path, sites, pid).map(Links::Single)
        };
        let is_gone = |error: &io::Error| {
            error.raw_os_error() == Some(libc::ESRCH)
                || error.to_string().contains(&format!("os error {})", libc::ESRCH))
        };
        if links.as_ref().is_err_and(is_gone) { Ok(None) } else { links.map(Some) }
    }

    fn attach_singly(
        &self,
        path: &str,
        sites: &[(u64, Cookie)],
        pid: Option<i32>,
    ) -> io::Result<Vec<Link>> {
        let program = program(&self.object, PROGRAM);
        let attach = |(offset, cookie): &(u64, Cookie)| {
            let options = UprobeOpts { cookie: cookie.to_word(), ..UprobeOpts::default() };
            let link =
                program.attach_uprobe_with_opts(pid.unwrap_or(-1), path, *offset as usize, options);
            link.map_err(|error| io::Error::other(format!("{error:#}")))
        };
        sites.iter().map(attach).collect()
    }
}
