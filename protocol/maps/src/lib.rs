//! A line of `/proc/PID/maps`. This crate opens no file and never allocates, so that the daemon,
//! the importers and the preload library can all use it. It never knows whose line it is.

#![no_std]

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapsLine<'a> {
    pub start: u64,
    pub end: u64,
    pub executable: bool,
    pub shared: bool,
    pub file_offset: u64,
    /// The major and minor numbers.
    pub device: (u32, u32),
    /// 0 for memory without a file.
    pub inode: u64,
    /// A path, a name such as `[vdso]`, or nothing.
    pub path: &'a [u8],
}

impl<'a> MapsLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut rest = line;
        // Profiles that quote these lines do not always keep the kernel's spacing.
        let mut field = || {
            let length = rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len());
            let (field, after) = rest.split_at(length);
            rest = after.trim_ascii_start();
            str::from_utf8(field).ok()
        };
        let (start, end) = field()?.split_once('-')?;
        let permissions = field()?;
        let file_offset = field()?;
        let (major, minor) = field()?.split_once(':')?;
        let inode = field()?;
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            executable: permissions.contains('x'),
            shared: permissions.ends_with('s'),
            file_offset: hex(file_offset)?,
            device: (hex(major)?.try_into().ok()?, hex(minor)?.try_into().ok()?),
            inode: inode.parse().ok()?,
            path: rest,
        })
    }

    /// The lines of a whole file, without those that cannot be read.
    pub fn all(maps: &'a [u8]) -> impl Iterator<Item = Self> {
        maps.split(|&byte| byte == b'\n').filter_map(Self::parse)
    }
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_keep_their_spaces_and_may_be_absent() {
        let line = MapsLine::parse(b"7f10-7f20 r-xp 00002000 fe:00 42     /opt/my app (deleted)");
        let expected = MapsLine {
            start: 0x7f10,
            end: 0x7f20,
            executable: true,
            shared: false,
            device: (0xfe, 0),
            file_offset: 0x2000,
            inode: 42,
            path: b"/opt/my app (deleted)",
        };
        assert_eq!(line, Some(expected));
        let anonymous = MapsLine::parse(b"10-20 rw-p 00000000 00:00 0 ").unwrap();
        assert_eq!((anonymous.executable, anonymous.path), (false, &b""[..]));
        assert_eq!(MapsLine::parse(b"10-20 rw-p"), None);
    }
}
