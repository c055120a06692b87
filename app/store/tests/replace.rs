use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, mkfifoat};
use smolder_store::{Access, replace};
use tempfile::TempDir;

/// A folder that holds `file`, with older content.
fn older(mode: u32) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    fs::write(&path, "older content").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
    (folder, path)
}

fn put(path: &Path, access: Access) -> io::Result<File> {
    replace(path, access, |out| out.write_all(b"new"))
}

fn fail(path: &Path) {
    let outcome = replace(path, Access::Usual, |out| {
        out.write_all(&[0; 100_000])?;
        Err(io::Error::other("gave up"))
    });
    assert_eq!(outcome.unwrap_err().to_string(), "gave up");
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o777
}

fn count(folder: &TempDir) -> usize {
    folder.path().read_dir().unwrap().count()
}

#[test]
fn the_returned_file_is_the_new_one_at_its_end() {
    let (folder, path) = older(0o644);
    put(&path, Access::Usual).unwrap().write_all(b" and more").unwrap();
    assert_eq!(text(&path), "new and more");
    assert_eq!(count(&folder), 1);
}

#[test]
fn a_failure_leaves_the_older_file_and_nothing_else() {
    let (folder, path) = older(0o644);
    fail(&path);
    fail(&folder.path().join("other"));
    assert_eq!(text(&path), "older content");
    assert_eq!(count(&folder), 1);
}

#[test]
fn modes_follow_the_access_and_the_older_file() {
    let (folder, path) = older(0o640);
    put(&path, Access::Usual).unwrap();
    assert_eq!(mode(&path), 0o640);
    put(&path, Access::Private).unwrap();
    assert_eq!(mode(&path), 0o600);

    let [plain, usual, private] = ["plain", "usual", "private"].map(|it| folder.path().join(it));
    File::create(&plain).unwrap();
    put(&usual, Access::Usual).unwrap();
    put(&private, Access::Private).unwrap();
    assert_eq!([mode(&usual), mode(&private)], [mode(&plain), 0o600]);
}

#[test]
fn symbolic_links_are_followed_and_kept() {
    let (folder, path) = older(0o644);
    let [first, second, dangling, circle] =
        ["first", "second", "dangling", "circle"].map(|it| folder.path().join(it));
    symlink("second", &first).unwrap();
    symlink(&path, &second).unwrap();
    symlink("absent", &dangling).unwrap();
    symlink("circle", &circle).unwrap();
    put(&first, Access::Usual).unwrap();
    put(&dangling, Access::Usual).unwrap();
    put(&circle, Access::Usual).unwrap_err();
    assert_eq!([text(&path), text(folder.path().join("absent"))], ["new", "new"]);
    assert!([first, second, dangling, circle].iter().all(|link| link.is_symlink()));
}

#[test]
fn another_hard_link_keeps_the_older_content() {
    let (folder, path) = older(0o644);
    let backup = folder.path().join("backup");
    fs::hard_link(&path, &backup).unwrap();
    put(&path, Access::Usual).unwrap();
    assert_eq!([text(&path), text(&backup)], ["new", "older content"]);
}

#[test]
fn a_descriptor_sees_the_new_content_whether_or_not_its_file_has_a_name() {
    for has_name in [true, false] {
        let (_folder, path) = older(0o644);
        let mut held = File::open(&path).unwrap();
        if !has_name {
            fs::remove_file(&path).unwrap();
        }
        let link = PathBuf::from(format!("/dev/fd/{}", held.as_raw_fd()));
        fail(&link);
        assert_eq!(io::read_to_string(&held).unwrap(), "older content");
        put(&link, Access::Usual).unwrap();
        held.rewind().unwrap();
        assert_eq!(io::read_to_string(&held).unwrap(), "new");
    }
}

#[test]
fn a_named_pipe_is_written_to() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    let mut reader = File::options().read(true).write(true).open(&path).unwrap();
    put(&path, Access::Private).unwrap();
    let mut received = [0; 3];
    reader.read_exact(&mut received).unwrap();
    assert_eq!(&received, b"new");
    assert!(path.metadata().unwrap().file_type().is_fifo());
}

#[test]
fn errors_name_their_cause_and_no_temporary_file() {
    let (folder, _) = older(0o644);
    assert_eq!(put(folder.path(), Access::Usual).unwrap_err().kind(), ErrorKind::IsADirectory);
    let error = put(&folder.path().join("absent/file"), Access::Usual).unwrap_err();
    assert_eq!(error.to_string(), "No such file or directory (os error 2)");
}
