//! Says how to get the names that a binary lacks, without running any program.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::demangle::hash;
use crate::search::open_matching;
use crate::{Advice, DebugSearch};

/// Ask one advisor about all binaries, since it reads dpkg's lists of files once.
pub struct Advisor {
    root: PathBuf,
    dpkg: OnceCell<DpkgFiles>,
}

#[derive(Default)]
struct DpkgFiles {
    packages: Vec<String>,
    /// From the hash of a path without `/usr`, which packages may or may not spell out.
    owners: FxHashMap<u64, usize>,
}

impl Default for Advisor {
    fn default() -> Self {
        Self { root: "/".into(), dpkg: OnceCell::new() }
    }
}

impl Advisor {
    /// The command that would add names to the binary that a process saw at `path`.
    pub fn advise(&self, path: &Path, build_id: Option<&[u8]>) -> Advice {
        let Some(build_id) = build_id else { return Advice::Rebuild };
        if DebugSearch::default().has_debug_file(build_id) {
            return Advice::NotInDebugFile;
        }
        let under = |directory: &str| path.starts_with(directory);
        if under("/app") && self.has("usr/bin/flatpak") {
            return Advice::InstallWithFlatpak;
        }
        let system = ["/usr", "/lib", "/lib32", "/lib64", "/bin", "/sbin", "[vdso]"];
        if !system.into_iter().any(under) || under("/usr/local") {
            return Advice::GiveDirectory;
        }
        // The same path may have meant a container's file, or a version since replaced.
        if open_matching(path, build_id).is_none() {
            return Advice::Download;
        }
        self.debug_package(path).unwrap_or(Advice::Download)
    }

    fn debug_package(&self, path: &Path) -> Option<Advice> {
        let dpkg = self.dpkg.get_or_init(|| self.read_dpkg());
        if let Some(package) = dpkg.owner(path) {
            let is_libc = package == "libc6";
            let debug_package = format!("{package}-{}", if is_libc { "dbg" } else { "dbgsym" });
            // One that is installed has no file for this build, or that would have been found.
            let is_of_use =
                !dpkg.packages.contains(&debug_package) && (is_libc || self.has_debug_archive());
            return is_of_use.then_some(Advice::InstallWithApt(debug_package));
        }
        let quoted_path = shlex::try_quote(path.to_str()?).ok()?.into_owned();
        if self.has("usr/bin/dnf") {
            Some(Advice::InstallWithDnf { quoted_path })
        } else if self.has("usr/bin/zypper") {
            Some(Advice::InstallWithZypper { quoted_path })
        } else {
            None
        }
    }

    /// Debian and Ubuntu keep debug packages in an archive that apt does not use by default.
    fn has_debug_archive(&self) -> bool {
        let lists = self.root.join("var/lib/apt/lists").read_dir();
        lists.into_iter().flatten().flatten().any(|list| {
            let name = list.file_name();
            ["-debug_", "ddebs."].iter().any(|mark| name.to_string_lossy().contains(mark))
        })
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    fn read_dpkg(&self) -> DpkgFiles {
        let mut files = DpkgFiles::default();
        let lists = self.root.join("var/lib/dpkg/info").read_dir();
        for entry in lists.into_iter().flatten().flatten() {
            let name = entry.file_name();
            let Some(name) = name.to_str().and_then(|name| name.strip_suffix(".list")) else {
                continue;
            };
            let package = name.split_once(':').map_or(name, |(package, _)| package);
            if ["-doc", "-data", "-theme"].iter().any(|suffix| package.ends_with(suffix)) {
                continue;
            }
            let list = fs::read_to_string(entry.path()).unwrap_or_default();
            let paths = list.lines().map(without_usr);
            let paths = paths.filter(|p| !p.starts_with("/share") && !p.starts_with("/include"));
            files.owners.extend(paths.map(|path| (hash(path), files.packages.len())));
            files.packages.push(package.to_owned());
        }
        files
    }
}

impl DpkgFiles {
    fn owner(&self, path: &Path) -> Option<&str> {
        Some(&self.packages[*self.owners.get(&hash(without_usr(path.to_str()?)))?])
    }
}

fn without_usr(path: &str) -> &str {
    path.strip_prefix("/usr").unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Binary;

    /// The advice for this machine's `/usr/bin/env`, on a system that holds only `files`.
    fn advice(files: &[&str]) -> String {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            let listed = if file.contains("dbgsym") { "" } else { "/bin\n/bin/env\n" };
            fs::write(root.path().join(file), listed).unwrap();
        }
        let path = Path::new("/usr/bin/env");
        let advisor = Advisor { root: root.path().into(), ..Advisor::default() };
        advisor.advise(path, Binary::open_path(path).unwrap().build_id()).to_string()
    }

    #[test]
    fn each_distribution_gets_its_own_command() {
        let list = "var/lib/dpkg/info/coreutils:amd64.list";
        let archive = "var/lib/apt/lists/mirror_debian-debug_dists_stable-debug_InRelease";
        assert_eq!(advice(&[list, archive]), "sudo apt install coreutils-dbgsym");
        let installed = "var/lib/dpkg/info/coreutils-dbgsym:amd64.list";
        assert_eq!(advice(&[list, archive, installed]), Advice::Download.to_string());
        assert_eq!(advice(&[list]), Advice::Download.to_string());
        assert_eq!(advice(&["usr/bin/dnf"]), "sudo dnf debuginfo-install $(rpm -qf /usr/bin/env)");
        assert_eq!(advice(&["usr/bin/pacman"]), Advice::Download.to_string());
    }

    #[test]
    fn no_package_is_offered_for_another_build() {
        let advise = |path, build_id| Advisor::default().advise(Path::new(path), build_id);
        assert_eq!(advise("/usr/bin/env", Some(&[1; 20])), Advice::Download);
        assert_eq!(advise("/srv/mill", Some(&[1; 20])), Advice::GiveDirectory);
        assert_eq!(advise("/srv/mill", None), Advice::Rebuild);
    }
}
