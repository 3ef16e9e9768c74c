//! `doctor`: whether an installation is sound, and what to change.

mod findings;
mod survey;

use anyhow::Result;
use findings::Grade;

use super::Verdict;
use super::cluster::Flags;
use super::output::{Output, headed};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    output: Output,
}

pub async fn run(kube: &Flags, Options { output }: Options) -> Result<Verdict> {
    let survey = survey::take(&kube.cluster().await?, kube.namespace.as_deref()).await?;
    let findings = findings::of(&survey);
    let rows = findings.iter().map(|it| [it.check.into(), format!("{:?}", it.grade), it.detail.clone()]);
    output.print(&findings, || headed(["CHECK", "RESULT", "DETAIL"], rows))?;
    Ok(findings.iter().all(|it| it.grade != Grade::Failed).into())
}
