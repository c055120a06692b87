//! Downloads through elfutils' `debuginfod-find`, which knows the system's proxies, certificates
//! and signature policy, and keeps the cache that gdb and perf share.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use smolder_symbols::{Binary, build_id_to_hex};

use super::Error;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The servers that the user trusts, as `DEBUGINFOD_URLS` lists them.
pub fn debuginfod_servers() -> Vec<String> {
    let urls = std::env::var("DEBUGINFOD_URLS").unwrap_or_default();
    urls.split_whitespace().filter(|word| word.contains("://")).map(str::to_owned).collect()
}

/// `kind` is `debuginfo` or `executable`. The inner error says why there is no such file.
pub(super) fn download(
    kind: &str,
    build_id: &[u8],
    go_on: &mut dyn FnMut() -> bool,
) -> Result<Result<Binary, String>, Error> {
    let mut command = Command::new("debuginfod-find");
    command.args([kind, &build_id_to_hex(build_id)]);
    // These would fill a pipe that is read only at the end.
    command.env_remove("DEBUGINFOD_PROGRESS").env_remove("DEBUGINFOD_VERBOSE");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::NoDownloader,
        _ => Error::Downloader(error),
    })?;
    while child.try_wait().map_err(Error::Downloader)?.is_none() {
        if !go_on() {
            drop((child.kill(), child.wait()));
            return Err(Error::Cancelled);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    let output = child.wait_with_output().map_err(Error::Downloader)?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Ok(Err(match complaint.trim().rsplit(": ").next().unwrap_or_default() {
            "No such file or directory" => "no debuginfod server has it".into(),
            cause => format!("the download failed: {cause}"),
        }));
    }
    Ok(match Binary::open_path(Path::new(OsStr::from_bytes(output.stdout.trim_ascii()))) {
        Ok(file) if file.has_build_id(build_id) => Ok(file),
        _ => Err("the server sent a file of another build".into()),
    })
}
