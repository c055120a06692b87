//! Makes text of the names that `file_names.h` sends, and remembers them by their ids.

use std::net::{IpAddr, SocketAddr};

use rustc_hash::FxHashMap;

/// Beyond this many bytes, the older half of the names is forgotten.
const MOST_BYTES: usize = 32 << 20;
const BYTES_BESIDE_TEXT: usize = 64;

const PATH: u32 = 0;
const CUT_PATH: u32 = 1;
const UNLINKED: u32 = 2;
const PIPE: u32 = 3;

#[derive(Default)]
pub(super) struct Names {
    recent: FxHashMap<u64, String>,
    older: FxHashMap<u64, String>,
    recent_bytes: usize,
}

impl Names {
    /// Takes a `struct file_name`.
    pub fn add(&mut self, record: &[u8]) {
        if let Some((id, text)) = parse(record) {
            self.recent_bytes += text.len() + BYTES_BESIDE_TEXT;
            self.recent.insert(id, text);
        }
    }

    pub fn get(&self, id: u64) -> &str {
        if id == 0 {
            return "";
        }
        self.recent
            .get(&id)
            .or_else(|| self.older.get(&id))
            .map_or("[unknown file]", String::as_str)
    }

    /// If this returns true, the kernel must send again the names that it goes on using.
    pub fn forget_if_full(&mut self) -> bool {
        let is_full = self.recent_bytes > MOST_BYTES / 2;
        if is_full {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        is_full
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn parse(mut record: &[u8]) -> Option<(u64, String)> {
    let id = u64::from_ne_bytes(take(&mut record)?);
    let inode = u64::from_ne_bytes(take(&mut record)?);
    let kind = u32::from_ne_bytes(take(&mut record)?);
    let _size: [u8; 4] = take(&mut record)?;
    let text = match kind {
        PATH => path(record),
        CUT_PATH => format!("…{}", path(record)),
        UNLINKED => until_nul(record),
        PIPE => format!("pipe:[{inode}]"),
        _ => socket(record, inode)?,
    };
    Some((id, text))
}

fn until_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

/// `..` stays, since what it leads to depends on links.
fn path(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let components = text.rsplit('\0').flat_map(|part| part.split('/'));
    let components = Vec::from_iter(components.filter(|name| !matches!(*name, "" | ".")));
    format!("/{}", components.join("/"))
}

fn socket(mut bytes: &[u8], inode: u64) -> Option<String> {
    let mut number = || take(&mut bytes).map(u16::from_ne_bytes);
    let family = i32::from(number()?);
    let protocol = i32::from(number()?);
    let ports = [number()?, number()?];
    let addresses: [[u8; 16]; 2] = [take(&mut bytes)?, take(&mut bytes)?];
    let end = |index: usize| {
        let [a, b, c, d, ..] = addresses[index];
        let address = match family {
            libc::AF_INET => IpAddr::from([a, b, c, d]),
            _ => IpAddr::from(addresses[index]).to_canonical(),
        };
        SocketAddr::new(address, ports[index])
    };
    let protocol = match protocol {
        libc::IPPROTO_TCP | libc::IPPROTO_MPTCP => "tcp",
        libc::IPPROTO_UDP => "udp",
        _ => "ip",
    };
    Some(match (family, bytes) {
        (libc::AF_INET | libc::AF_INET6, _) if ports[1] != 0 => {
            format!("{protocol} {} → {}", end(0), end(1))
        }
        (libc::AF_INET | libc::AF_INET6, _) if ports[0] != 0 => format!("{protocol} {}", end(0)),
        (libc::AF_UNIX, [1..=255, ..]) => format!("unix {}", until_nul(bytes)),
        (libc::AF_UNIX, [0, 1..=255, ..]) => format!("unix @{}", until_nul(&bytes[1..])),
        _ => format!("socket:[{inode}]"),
    })
}
