//! Finds the cgroup that a user means by a path, a process or a systemd unit.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use smolder_collector::cgroup::Hierarchy;
use smolder_model::{N_, Sentence, Warning, WarningKind};
use smolder_protocol::Target;

use crate::Error;
use crate::owner::Owner;

const UNIT_SUFFIXES: [&str; 6] = [".service", ".scope", ".slice", ".socket", ".mount", ".swap"];

/// `path` is the cgroup's directory, or its name as `/proc/PID/cgroup` gives it.
pub(crate) fn by_path(path: &Path) -> Result<Target, Error> {
    let hierarchy = hierarchy()?;
    target(&hierarchy, path).or_else(|| target(&hierarchy, &hierarchy.directory(path))).ok_or_else(
        || {
            Error::settings(
                Sentence::new(N_(
                    "{path} is not a cgroup that can be sampled. Give a directory under {top}.",
                ))
                .with("path", path.display())
                .with("top", hierarchy.mount_point.display()),
            )
        },
    )
}

pub(crate) fn of_process(pid: i32, owner: &Owner) -> Result<Target, Error> {
    let hierarchy = hierarchy()?;
    let directory = hierarchy.directory_of(pid).ok_or_else(|| {
        Error::settings(
            Sentence::new(N_("There is no running process with the id {pid}. Look it up with ps."))
                .with("pid", pid),
        )
    })?;
    if directory == hierarchy.mount_point {
        owner.warn(
            Warning::new(
                WarningKind::Substituted,
                "Process {pid} is in the top cgroup, so every process is recorded.",
            )
            .with("pid", pid),
        );
    }
    by_path(&directory)
}

pub(crate) fn of_unit(name: &str) -> Result<Target, Error> {
    let hierarchy = hierarchy()?;
    let has_suffix = UNIT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    let unit = if has_suffix { name.into() } else { format!("{name}.service") };
    let found = choose_unit(hierarchy.all(), &unit, rustix::process::getuid().as_raw());
    let advice = if hierarchy.version_1 {
        N_("On cgroup v1, systemd makes none there: record the unit's main process.")
    } else {
        N_("Check that it is running, with systemctl status.")
    };
    found.map(Target::Cgroup).ok_or_else(|| {
        Error::settings(
            Sentence::new(N_("The unit {unit} has no cgroup under {top}. {advice}"))
                .with("unit", &unit)
                .with("top", hierarchy.mount_point.display())
                .with_clause("advice", advice),
        )
    })
}

/// The system's unit comes before the user's own, and that before other users' and containers'.
fn choose_unit(outermost_first: Vec<(u64, PathBuf)>, unit: &str, uid: u32) -> Option<u64> {
    // systemd escapes a name that could be taken for a controller's file.
    let is_unit = |path: &Path| path.ends_with(unit) || path.ends_with(format!("_{unit}"));
    let own_manager = format!("user@{uid}.service");
    let distance = |path: &Path| {
        let above = path.parent().into_iter().flatten().filter_map(|part| part.to_str());
        let managers = above.filter(|part| part.ends_with(".service") || part.ends_with(".scope"));
        managers.map(|manager| if manager == own_manager { 1 } else { 2 }).sum::<u32>()
    };
    let candidates = outermost_first.into_iter().filter(|(_, path)| is_unit(path));
    candidates.min_by_key(|(_, path)| distance(path)).map(|(id, _)| id)
}

fn hierarchy() -> Result<Hierarchy, Error> {
    Hierarchy::find().map_err(|failure| Error::settings(Sentence::verbatim(failure.message)))
}

fn target(hierarchy: &Hierarchy, directory: &Path) -> Option<Target> {
    let (found, top) = (fs::metadata(directory).ok()?, fs::metadata(&hierarchy.mount_point).ok()?);
    (found.is_dir() && found.dev() == top.dev()).then(|| Target::Cgroup(found.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_unit_of_a_name_is_chosen() {
        let mut cgroups = vec![
            (1, "/cg/machine.slice/box.scope/system.slice/mill.service".into()),
            (2, "/cg/user.slice/user@7.service/app.slice/mill.service".into()),
            (3, "/cg/user.slice/user@8.service/app.slice/mill.service".into()),
            (4, "/cg/system.slice/windmill.service".into()),
        ];
        assert_eq!(choose_unit(cgroups.clone(), "mill.service", 8), Some(3));
        assert_eq!(choose_unit(cgroups.clone(), "ill.service", 8), None);
        cgroups.push((5, "/cg/system.slice/mill.service".into()));
        assert_eq!(choose_unit(cgroups, "mill.service", 8), Some(5));
    }
}
