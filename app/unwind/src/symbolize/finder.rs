//! Gathers the files that describe one binary, from this machine and then from servers.

use std::sync::Arc;

use smolder_symbols::{Binary, DebugSearch, Quality, Symbolizer};

use super::{Error, IncompleteBinary, debuginfod};

pub(super) struct Finder<'a> {
    pub search: &'a DebugSearch,
    pub downloads: bool,
    pub obstacle: Option<String>,
    /// Takes whether a download is under way.
    pub go_on: &'a mut dyn FnMut(bool) -> bool,
}

impl Finder<'_> {
    pub fn check(&mut self) -> Result<(), Error> {
        if (self.go_on)(false) { Ok(()) } else { Err(Error::Cancelled) }
    }

    pub fn symbolizer(&mut self, lacking: &IncompleteBinary) -> Result<Option<Symbolizer>, Error> {
        self.check()?;
        let Some(build_id) = lacking.build_id.as_deref() else {
            self.obstacle = Some("it has no build id to match a file by".into());
            return Ok(None);
        };
        let Some(binary) = self.binary(lacking, build_id)? else { return Ok(None) };
        let binary = Arc::new(binary);
        let search = self.search;
        let with = |files| Symbolizer::new(binary.clone(), &lacking.path, files, search);
        let mut symbolizer = with(Vec::new());
        let mut files = Vec::new();
        if symbolizer.quality() < Quality::Lines {
            files.extend(self.download("debuginfo", build_id)?);
        }
        let wanted =
            files.first().map_or_else(|| symbolizer.missing_supplement(), Binary::supplement_id);
        if let Some(supplement) = wanted {
            files.extend(self.download("debuginfo", &supplement)?);
        }
        if files.is_empty() && symbolizer.quality() < Quality::Functions {
            self.obstacle.get_or_insert("no debug file for it was found".into());
        }
        Ok(Some(if files.is_empty() { symbolizer } else { with(files) }))
    }

    /// A debug file can stand in for the binary, unless file offsets must be converted.
    fn binary(
        &mut self,
        lacking: &IncompleteBinary,
        build_id: &[u8],
    ) -> Result<Option<Binary>, Error> {
        let stand_in = || self.search.files_of(build_id).find(|_| !lacking.by_file_offset);
        let mut found = self.search.find_binary(&lacking.path, Some(build_id)).or_else(stand_in);
        if found.is_none() {
            let kind = if lacking.by_file_offset { "executable" } else { "debuginfo" };
            found = self.download(kind, build_id)?;
        }
        if found.is_none() {
            self.obstacle.get_or_insert("that build of it was not found".into());
        }
        Ok(found)
    }

    fn download(&mut self, kind: &str, build_id: &[u8]) -> Result<Option<Binary>, Error> {
        if !self.downloads {
            return Ok(None);
        }
        let file = debuginfod::download(kind, build_id, &mut || (self.go_on)(true))?;
        Ok(file.map_err(|reason| self.obstacle = Some(reason)).ok())
    }
}
