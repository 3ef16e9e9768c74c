//! Whether a workload has only code that the installation approves: signed images, and listed packages.

use std::collections::HashMap;

use super::children::Installation;
use super::problem::Problem;
use crate::api::MCPServerSpec;
use crate::pattern::matches_pattern;

pub(super) const NOT_APPROVED: &str = "NotApproved";

/// Whether each image is signed, or why its registry could not say.
pub type Signatures = HashMap<String, Result<bool, String>>;

/// The images that must be signed. The installation's own runtime is approved by being its choice.
pub fn images(installation: &Installation, workload: &MCPServerSpec) -> Vec<String> {
    if installation.approval.image_keys.is_none() {
        return Vec::new();
    }
    let runtime = installation.with_only_runtime(workload).image;
    let is_runtime = workload.package.is_some() && workload.image == runtime;
    let others = workload
        .pod
        .init_containers
        .iter()
        .chain(&workload.pod.extra_containers)
        .filter_map(|it| it.image.clone());
    let volumes = workload.volumes.iter().filter_map(|it| it.image.as_ref()?.reference.clone());
    (workload.has_container() && !is_runtime)
        .then(|| workload.image.clone())
        .into_iter()
        .chain(others)
        .chain(volumes)
        .collect()
}

/// `unread` says why the server's own image has no digest, if its registry was asked.
pub(super) fn check(
    installation: &Installation,
    workload: &MCPServerSpec,
    signatures: &Signatures,
    unread: Option<&String>,
) -> Result<(), Problem> {
    check_packages(installation, workload)?;
    for image in images(installation, workload) {
        let (reason, message) = match (signatures.get(&image), unread.filter(|_| image == workload.image)) {
            (Some(Ok(true)), _) => continue,
            (Some(Ok(false)), _) => (
                NOT_APPROVED,
                format!(
                    "The image {image} has no signature from a key in the chart's approval.imageKeys: have it signed with `cosign sign --key`, or use one that is"
                ),
            ),
            (Some(Err(cause)), _) | (None, Some(cause)) => {
                ("ImageUnreadable", format!("The signature of {image} cannot be checked: {cause}"))
            }
            (None, None) => (
                NOT_APPROVED,
                format!(
                    "Only signed images may run, and a tag could be moved: write {image} with its digest"
                ),
            ),
        };
        return Err(Problem::new(reason, message));
    }
    Ok(())
}

/// With keys and no list, a package would be a way around the keys.
fn check_packages(installation: &Installation, workload: &MCPServerSpec) -> Result<(), Problem> {
    let approval = &installation.approval;
    let listed = approval.approved_packages.as_deref().or(approval.image_keys.as_ref().map(|_| &[][..]));
    let (Some(listed), Some(package)) = (listed, &workload.package) else { return Ok(()) };
    let index = if package.npm.is_some() { "npm" } else { "pypi" };
    let mut wanted =
        std::iter::once(package.requirement()).chain(package.with.iter().map(|it| it.0.as_str()));
    let is_listed = |requirement: &str| {
        let forms = [requirement, name_in(requirement)].map(|form| format!("{index}:{form}"));
        listed.iter().any(|entry| forms.iter().any(|form| matches_pattern(entry, form)))
    };
    wanted.find(|it| !is_listed(it)).map_or(Ok(()), |requirement| {
        let message = format!("The package {requirement} is not approved: have \"{index}:{requirement}\" added to the chart's approval.packages");
        Err(Problem::new(NOT_APPROVED, message))
    })
}

/// The `@` of an npm scope comes first.
fn name_in(requirement: &str) -> &str {
    let end = requirement.char_indices().skip(1).find(|(_, c)| "@[<>=!~ ".contains(*c));
    end.map_or(requirement, |(at, _)| &requirement[..at])
}
