//! A home and a temporary folder for each process, which its siblings cannot read.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;

use crate::contract::PRIVATE_VARIABLE;

#[derive(Args)]
pub struct Private {
    /// Variables that name a folder of each process's own, such as HOME,TMPDIR
    #[arg(long = "private", value_name = "NAMES", env = PRIVATE_VARIABLE, value_delimiter = ',')]
    variables: Vec<String>,
    /// Where those folders are made [default: beside the socket]
    #[arg(long, value_name = "FOLDER")]
    private_in: Option<PathBuf>,
}

/// The folder that holds those of all processes.
pub(super) struct Folders {
    root: Folder,
    variables: Vec<String>,
}

impl Private {
    pub(super) fn prepare(self, socket: &Path) -> io::Result<Option<Folders>> {
        if self.variables.is_empty() {
            return Ok(None);
        }
        let root = self.private_in.map_or_else(|| socket.with_file_name("private"), |it| it.join("private"));
        // A restarted container finds its predecessor's.
        remove(&root);
        std::fs::create_dir_all(&root)?;
        // It cannot be listed, so no process comes across the name of another's.
        std::fs::set_permissions(&root, Permissions::from_mode(0o300))?;
        Ok(Some(Folders { root: Folder(root.canonicalize()?), variables: self.variables }))
    }
}

impl Folders {
    /// Makes one process's folders, and names them to its reaper. Dropping the result removes them.
    pub(super) fn make_for(&self, reaper: &mut Command) -> io::Result<Folder> {
        let own = Folder(tempfile::Builder::new().prefix("").rand_bytes(12).tempdir_in(&self.root.0)?.keep());
        for variable in &self.variables {
            let folder = own.0.join(variable.to_lowercase());
            std::fs::create_dir(&folder)?;
            reaper.env(variable, folder);
        }
        reaper.arg("--apart").arg(&own.0);
        Ok(own)
    }
}

/// It is removed when this is dropped.
pub(super) struct Folder(PathBuf);

impl Drop for Folder {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// Some programs make their caches read-only, as Go does.
fn remove(root: &Path) {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        _ = std::fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        folders
            .extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
    _ = std::fs::remove_dir_all(root);
}

/// Closes the files in any siblings of `own`, and the memory and variables of other processes, to this one and all
/// that it starts. That needs Landlock, in its second version, of Linux 5.19: the first forbids moving files.
///
/// Landlock can only allow, so it is told of everything that lies beside the way from `/` to the siblings.
#[cfg(target_os = "linux")]
pub(super) fn close_siblings(own: Option<&Path>) -> anyhow::Result<()> {
    use landlock::{
        ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };
    // Many programs list the folders above their own.
    let rights = AccessFs::from_all(ABI::V3) & !AccessFs::ReadDir;
    let rules = Ruleset::default()
        .set_compatibility(CompatLevel::SoftRequirement)
        .handle_access(AccessFs::Refer)?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(rights)?;
    let own = own.unwrap_or(Path::new("/"));
    let beside =
        own.ancestors().skip(2).filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
    // A rule for a link would hold for its target, which may lie on the way.
    let beside = beside.map(|entry| entry.path()).filter(|path| !own.starts_with(path) && !path.is_symlink());
    rules.create()?.add_rules(path_beneath_rules(beside.chain([own.to_owned()]), rights))?.restrict_self()?;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn close_siblings(_: Option<&Path>) -> anyhow::Result<()> {
    Ok(())
}

/// Whether [`close_siblings`] has its effect on this machine.
pub fn has_landlock() -> bool {
    cfg_select! {
        target_os = "linux" => {
            use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
            Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::Refer).is_ok()
        }
        _ => false,
    }
}
