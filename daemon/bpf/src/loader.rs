//! Opens and loads an object, or says why not.

use std::path::Path;
use std::sync::Once;

use libbpf_rs::{ErrorKind, Object, ObjectBuilder, OpenObject, PrintLevel};
use rustix::thread::{CapabilitySet, capabilities};

/// Why nothing can run in the kernel. Each reads as the end of a sentence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("Smolder's BPF programs are for x86-64 only")]
    Architecture,
    #[error("this Smolder was built without clang, and so without its BPF programs")]
    NotBuilt,
    #[error("the kernel has no type information (/sys/kernel/btf/vmlinux)")]
    NoBtf,
    #[error(
        "loading BPF programs needs Smolder's service, root, or the BPF and PERFMON capabilities"
    )]
    NotPermitted,
    #[error("the kernel refused Smolder's BPF program, which needs Linux 6.1 or later ({0})")]
    Refused(String),
    #[error("Smolder's BPF program failed its test of this kernel's layout")]
    SelfTest,
}

impl From<libbpf_rs::Error> for Unavailable {
    fn from(error: libbpf_rs::Error) -> Self {
        Self::Refused(format!("{error:#}"))
    }
}

pub fn open(object: &[u8]) -> Result<OpenObject, Unavailable> {
    static LOGGING: Once = Once::new();
    if !cfg!(target_arch = "x86_64") {
        return Err(Unavailable::Architecture);
    } else if object.is_empty() {
        return Err(Unavailable::NotBuilt);
    } else if !Path::new("/sys/kernel/btf/vmlinux").exists() {
        return Err(Unavailable::NoBtf);
    } else if !has_capabilities() {
        return Err(Unavailable::NotPermitted);
    }
    LOGGING.call_once(|| {
        let log = |_, message: String| tracing::debug!("{}", message.trim_end());
        libbpf_rs::set_print(Some((PrintLevel::Warn, log)));
    });
    Ok(ObjectBuilder::default().open_memory(object)?)
}

/// The verifier's reasons for a refusal go to the diagnostic log.
pub fn load(object: OpenObject) -> Result<Object, Unavailable> {
    object.load().map_err(|error| {
        // The verifier's own refusals are EACCES, which is of the same kind.
        let is_forbidden = error.kind() == ErrorKind::PermissionDenied
            && error.to_string().contains(&format!("os error {})", libc::EPERM));
        if is_forbidden { Unavailable::NotPermitted } else { error.into() }
    })
}

fn has_capabilities() -> bool {
    capabilities(None).is_ok_and(|own| {
        own.effective.contains(CapabilitySet::SYS_ADMIN)
            || own.effective.contains(CapabilitySet::BPF | CapabilitySet::PERFMON)
    })
}
