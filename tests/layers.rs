//! Imports in `src` go one way. `docs/development.md` has the layers.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

/// For a folder, its parts from top to bottom. Those on one line import none of each other, and those
/// that are not named lie below all the rest.
const LAYERS: [(&str, &[&str]); 4] = [
    ("", &["fuzz", "cli", "adapter controller", "broker launcher package", "contract", "api protocol"]),
    ("adapter", &["cli fuzz", "serve stand_in", "frontend", "backend", "transport", "telemetry", "core"]),
    (
        "broker",
        &[
            "serve fuzz",
            "endpoints sweep",
            "credentials revocation",
            "renewal",
            "state",
            "store upstream",
            "telemetry",
            "core",
        ],
    ),
    ("controller", &["cli", "render runtime", "reconcile", "observe execute", "context", "registry", "plan"]),
];

/// What would let a plan do I/O, or read a clock.
const IMPURE: [&str; 9] =
    ["async", "await", "tokio", "reqwest", "Client", "Mutex", "::now(", "SystemTime", ".elapsed("];

/// A module's path, without `crate`.
type Module = Vec<String>;

#[derive(Default)]
struct File {
    is_folder: bool,
    /// Each path as it is written.
    paths: Vec<Vec<String>>,
    /// The path behind each name that a `use` brings in.
    uses: BTreeMap<String, Vec<String>>,
}

impl File {
    fn add_use(&mut self, tree: &syn::UseTree, mut path: Vec<String>) {
        let (name, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path);
            }
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(tree, path.clone());
                }
                return;
            }
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(it) => (&it.ident, &it.ident),
            syn::UseTree::Rename(it) => (&it.ident, &it.rename),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.uses.insert(alias.to_string(), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&item.tree, Vec::new());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|step| step.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        self.paths.extend(words.map(|word| word.split("::").map(String::from).collect()));
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

struct Tree(BTreeMap<Module, File>);

impl Tree {
    /// From paths below `src`, and their text.
    fn new(sources: &[(String, String)]) -> Self {
        let read = |(path, text): &(String, String)| {
            let mut module: Module = path.trim_end_matches(".rs").split('/').map(String::from).collect();
            let is_folder = module.pop_if(|name| name == "mod" || name == "lib").is_some();
            let mut file = File { is_folder, ..File::default() };
            file.visit_file(&syn::parse_file(text).unwrap());
            (module, file)
        };
        Self(sources.iter().map(read).collect())
    }

    /// The file that defines what `path` names in `from`, through any re-exports. None for another crate's.
    fn resolve(&self, from: &Module, path: &[String]) -> Option<Module> {
        let mut at = from.clone();
        for (index, step) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(step)].concat();
            match step.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if let Some(used) = self.0.get(&at)?.uses.get(step).filter(|used| used[0] != *step) => {
                    return self.resolve(&at, &[&used[..], &path[index + 1..]].concat());
                }
                _ => return (index > 0).then_some(at),
            }
        }
        Some(at)
    }

    fn offences(&self) -> BTreeSet<String> {
        let (mut offences, mut edges) = (BTreeSet::new(), BTreeSet::new());
        for (from, file) in &self.0 {
            for to in file.paths.iter().filter_map(|path| self.resolve(from, path)) {
                let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
                let import = format!("{} imports {}", from.join("/"), to.join("/"));
                match (from.get(shared), to.get(shared)) {
                    (Some(upper), Some(lower)) => {
                        edges.insert((from[..=shared].join("/"), to[..=shared].join("/")));
                        if !runs_down(&from[..shared].join("/"), upper, lower) {
                            offences.insert(format!("{import}, which is not below it"));
                        }
                    }
                    // A file may use its own folder's `mod.rs`. A folder may not use its parent's.
                    (Some(_), None) if file.is_folder || from.len() > shared + 1 => {
                        offences.insert(format!("{import}, which holds it"));
                    }
                    _ => {}
                }
            }
        }
        offences
            .extend(in_circles(edges).iter().map(|(from, to)| format!("{from} imports {to}, in a circle")));
        offences
    }
}

fn runs_down(folder: &str, upper: &str, lower: &str) -> bool {
    let Some((_, lines)) = LAYERS.iter().find(|(name, _)| *name == folder) else { return true };
    let rank = |part| lines.iter().position(|line| line.split(' ').any(|name| name == part));
    rank(lower).is_none_or(|lower| rank(upper).is_some_and(|upper| upper < lower))
}

/// What is left once everything that nothing imports, or that imports nothing, is taken away.
fn in_circles(mut edges: BTreeSet<(String, String)>) -> BTreeSet<(String, String)> {
    loop {
        let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| imported.contains(from) && importers.contains(to));
        if edges.len() == before {
            return edges;
        }
    }
}

/// Every file of the library but its tests.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut folders, mut found) = (vec![root.clone()], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap();
            if ["bin", "testing", "tests", "properties"].iter().any(|skipped| name == *skipped) {
                continue;
            } else if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = std::fs::read_to_string(&path).unwrap();
                found.push((path.strip_prefix(&root).unwrap().display().to_string(), text));
            }
        }
    }
    found
}

#[test]
fn imports_go_one_way() {
    let offences = Tree::new(&sources()).offences();
    assert!(offences.is_empty(), "move what is shared into a file that both can import: {offences:#?}");
}

#[test]
fn a_plan_does_no_io_and_reads_no_clock() {
    let plans =
        Vec::from_iter(sources().into_iter().filter(|(path, _)| path.starts_with("controller/plan/")));
    assert!(!plans.is_empty());
    for (path, text) in plans {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let is_word = |it: &&str| line.split(|c: char| !c.is_alphanumeric()).any(|word| word == *it);
            assert!(
                !IMPURE.iter().any(|it| is_word(it) || (it.ends_with('(') && line.contains(it))),
                "{path}: {line}"
            );
        }
    }
}

#[test]
fn each_kind_of_offence_is_found() {
    for (files, expected) in [
        (&[("x/a.rs", "use super::b::B;"), ("x/b.rs", "")][..], None),
        (&[("x/a.rs", "use super::b::B;"), ("x/b.rs", "fn f() { g!(super::a::A) }")], Some("in a circle")),
        (&[("x/a/mod.rs", "use crate::x::B;"), ("x/b.rs", "use super::a::A;")], Some("in a circle")),
        (&[("x/a/mod.rs", "use super::Own;")], Some("which holds it")),
        (&[("x/a.rs", "use super::Own;")], None),
        (&[("adapter/core/mod.rs", "type T = crate::adapter::backend::B;")], Some("not below it")),
    ] {
        let fixed = [
            ("lib.rs", ""),
            ("x/mod.rs", "use b::B;"),
            ("adapter/mod.rs", ""),
            ("adapter/backend/mod.rs", ""),
        ];
        let sources =
            Vec::from_iter(fixed.iter().chain(files).map(|(path, text)| ((*path).into(), (*text).into())));
        let offences = Tree::new(&sources).offences();
        assert_eq!(offences.first().is_some(), expected.is_some(), "{files:?}: {offences:?}");
        assert!(offences.iter().all(|it| it.ends_with(expected.unwrap())), "{files:?}: {offences:?}");
    }
}
