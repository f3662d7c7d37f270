//! Finds the cycles among a crate's files and folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use crate::modules::{self, Modules, Segments};
use crate::resolve::Resolver;

/// For each file and another that it depends on, the names that it takes from there.
type Edges<'a> = BTreeMap<(&'a [String], &'a [String]), BTreeSet<String>>;

fn edges(modules: &Modules) -> Edges<'_> {
    let (mut resolver, mut edges) = (Resolver::new(modules), Edges::new());
    for (at, module) in modules {
        let mut add = |definer: Segments, name: String| {
            let (from, to) = (&module.owner[..], &modules[&definer].owner[..]);
            if from != to {
                edges.entry((from, to)).or_default().insert(name);
            }
        };
        // A glob names nothing by itself, unless it is over an enum.
        for path in module.named.iter().chain(&module.globs) {
            resolver.definers(at, path).into_iter().for_each(|(definer, name)| add(definer, name));
        }
        for name in &module.invoked {
            resolver.macro_definer(at, name).into_iter().for_each(|definer| add(definer, format!("{name}!")));
        }
    }
    edges
}

/// A node of one folder's graph: the folder, and one of its children or else its own `mod.rs`.
type Node<'a> = (&'a [String], Option<&'a String>);

/// An edge as the lowest folder that holds both its ends sees it. Each cycle of files shows in some folder.
fn fold<'a>(from: &'a [String], to: &'a [String]) -> (Node<'a>, Node<'a>) {
    let depth = from.iter().zip(to).take_while(|(from, to)| from == to).count();
    ((&from[..depth], from.get(depth)), (&to[..depth], to.get(depth)))
}

/// Describes each cycle in the crate that starts at `root`, with all the edges that take part.
pub fn cycles(root: &Path) -> Vec<String> {
    let modules = modules::read(root);
    let edges = edges(&modules);
    let graph: DiGraphMap<Node, ()> = edges.keys().map(|&(from, to)| fold(from, to)).collect();
    let file = |at: &[String]| modules[at].file.strip_prefix(root.parent().unwrap()).unwrap().display();
    let describe = |nodes: Vec<Node>| {
        let names: BTreeSet<_> =
            nodes.iter().map(|(_, child)| child.map_or("self", String::as_str)).collect();
        let folder: String = nodes[0].0.iter().map(|name| format!("::{name}")).collect();
        let mut text = format!("crate{folder} has a cycle among {}:\n", Vec::from_iter(names).join(", "));
        for (&(from, to), names) in &edges {
            let (tail, head) = fold(from, to);
            if nodes.contains(&tail) && nodes.contains(&head) {
                let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
                writeln!(text, "  {} -> {}: {names}", file(from), file(to)).unwrap();
            }
        }
        text
    };
    tarjan_scc(&graph).into_iter().filter(|nodes| nodes.len() > 1).map(describe).collect()
}
