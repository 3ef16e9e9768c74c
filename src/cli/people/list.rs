//! `people`: who has signed in, and what they have allowed and connected.

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::Home;
use crate::api::{MCPPersonSpec, Moment};
use crate::cli::cluster::Flags;
use crate::cli::output::{Output, age, headed, table};
use crate::cli::verdict::Verdict;

#[derive(clap::Args)]
pub struct List {
    /// Only this person, in full: a name or a subject
    who: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub async fn list(kube: &Flags, List { who, output }: List) -> Result<Verdict> {
    let home = Home::find(kube).await?;
    if let Some(who) = who {
        let person = home.person(&who).await?.spec;
        output.print(&unsealed(&person), || one(&person))?;
    } else {
        let people = Vec::from_iter(
            home.people().await?.into_iter().map(|it| it.spec).sorted_by(|a, b| a.name.cmp(&b.name)),
        );
        output.print(&Vec::from_iter(people.iter().map(unsealed)), || all(&people))?;
    }
    Ok(Verdict::Yes)
}

fn unsealed(it: &MCPPersonSpec) -> Value {
    let credentials = it
        .credentials
        .iter()
        .map(|it| json!({"service": it.service, "servers": it.servers, "connected": it.connected}));
    json!({"name": it.name, "subject": it.subject, "blocked": it.blocked, "seen": it.seen, "grants": it.grants, "credentials": Vec::from_iter(credentials)})
}

fn ago(moment: Moment) -> String {
    format!("{} ago", age(Some(&moment.into())))
}

fn all(people: &[MCPPersonSpec]) -> String {
    let row = |it: &MCPPersonSpec| {
        let (programs, accounts) = (
            it.grants.iter().map(|it| &it.client).unique().join(", "),
            it.credentials.iter().map(|it| &it.service).join(", "),
        );
        [
            it.name.clone(),
            it.subject.clone(),
            if it.blocked { "blocked".into() } else { ago(it.seen) },
            format!("{programs:.60}"),
            accounts,
        ]
    };
    headed(["NAME", "SUBJECT", "SEEN", "PROGRAMS", "ACCOUNTS"], people.iter().map(row))
}

fn one(person: &MCPPersonSpec) -> String {
    let facts = [
        ("Name:", person.name.clone()),
        ("Subject:", person.subject.clone()),
        ("Seen:", ago(person.seen)),
        ("Blocked:", person.blocked.to_string()),
    ];
    let grants = person
        .grants
        .iter()
        .map(|it| [it.client.clone(), it.server.clone(), ago(it.created), ago(it.refreshed)]);
    let accounts = person
        .credentials
        .iter()
        .map(|it| [it.service.clone(), it.servers.iter().join(", "), ago(it.connected)]);
    [
        table(facts.map(|(name, value)| [name.into(), value])),
        headed(["PROGRAM", "SERVER", "ALLOWED", "ACTIVE"], grants),
        headed(["ACCOUNT", "FOR", "CONNECTED"], accounts),
    ]
    .join("\n")
}
