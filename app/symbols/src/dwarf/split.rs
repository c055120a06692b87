//! Finds the rest of a unit that was compiled with `-gsplit-dwarf`, in a `.dwo` or `.dwp` file.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{IndexSectionId, SectionId};

use super::file::DwarfFile;
use super::unit::{Home, Shares, Unit};
use crate::{Binary, DebugSearch, Error};

pub(super) struct SplitFiles {
    /// The binary's own directory, then those for debug files.
    directories: Vec<PathBuf>,
    binary_path: PathBuf,
    packages: OnceCell<Vec<Arc<DwarfFile>>>,
}

impl SplitFiles {
    pub fn new(binary_path: &Path, search: &DebugSearch) -> Self {
        let directories = binary_path.parent().into_iter().chain(search.directories());
        Self {
            directories: directories.map(Path::to_owned).collect(),
            binary_path: binary_path.to_owned(),
            packages: OnceCell::new(),
        }
    }

    /// `None` if `skeleton` is a whole unit, or no file holds the rest of this very build.
    pub fn unit_for(&self, skeleton: &Arc<Unit>) -> Result<Option<Unit>, Error> {
        let Some(id) = skeleton.root.split_id else { return Ok(None) };
        let home = |file, shares| Home {
            file,
            supplement: None,
            skeleton: Some(skeleton.clone()),
            shares,
        };
        for package in self.packages() {
            if let Some((offset, shares)) = find_in_package(package, id)? {
                return Unit::read(home(package.clone(), shares), offset).map(Some);
            }
        }
        let Some(name) = skeleton.text(skeleton.root.split_name.as_ref())? else { return Ok(None) };
        let built_in = skeleton.text(skeleton.root.directory.as_ref())?.unwrap_or_default();
        for file in self.open_all(&Path::new(&built_in).join(name)) {
            for offset in file.unit_starts()? {
                let unit = Unit::read(home(file.clone(), Shares::default()), offset)?;
                if unit.root.split_id == Some(id) {
                    return Ok(Some(unit));
                }
            }
        }
        Ok(None)
    }

    fn packages(&self) -> &[Arc<DwarfFile>] {
        let path = self.binary_path.with_added_extension("dwp");
        self.packages.get_or_init(|| self.open_all(&path).collect())
    }

    /// The file at `path`, then those of its name in the other directories.
    fn open_all(&self, path: &Path) -> impl Iterator<Item = Arc<DwarfFile>> + use<> {
        let name = path.file_name().unwrap_or_default();
        let mut paths = vec![path.to_owned()];
        paths.extend(self.directories.iter().map(|directory| directory.join(name)));
        paths.dedup();
        let files = paths.into_iter().filter_map(|path| Binary::open_path(&path).ok());
        files.map(|file| Arc::new(DwarfFile::split(file)))
    }
}

fn find_in_package(package: &DwarfFile, id: u64) -> Result<Option<(u64, Shares)>, Error> {
    let index = gimli::DebugCuIndex::from(package.whole(SectionId::DebugCuIndex)?).index()?;
    let Some(row) = index.find(id) else { return Ok(None) };
    let mut offset = 0;
    let mut shares = Shares::default();
    for share in index.sections(row)? {
        match share.section {
            IndexSectionId::DebugInfo => offset = share.offset.into(),
            IndexSectionId::DebugAbbrev => shares.abbreviations = share.offset.into(),
            IndexSectionId::DebugStrOffsets => shares.string_offsets = share.offset.into(),
            IndexSectionId::DebugRngLists => shares.range_lists = share.offset as usize,
            _ => {}
        }
    }
    Ok(Some((offset, shares)))
}
