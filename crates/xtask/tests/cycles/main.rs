//! Imports point one way: no crate has a cycle among its files, nor among the folders of a folder.
//!
//! A file depends on the file that defines what it names. `mod` lines and re-exports name nothing. This
//! reads names and not types, so a method call is no dependency on the file of its `impl`.

mod graph;
mod modules;
mod resolve;

use std::path::{Path, PathBuf};

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
}

/// The first file of each of a package's libraries, programs, tests and examples.
fn roots(package: PathBuf) -> impl Iterator<Item = PathBuf> {
    let usual = ["src/lib.rs", "src/main.rs"].map(|file| package.join(file));
    let others = ["src/bin", "tests", "examples", "benches"].map(|folder| package.join(folder));
    let others =
        others.into_iter().flat_map(entries).map(|it| if it.is_dir() { it.join("main.rs") } else { it });
    usual.into_iter().chain(others).filter(|file| file.extension() == Some("rs".as_ref()) && file.exists())
}

#[test]
fn no_crate_has_a_cycle() {
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap());
    let roots: Vec<_> = entries(package.parent().unwrap().into()).flat_map(roots).collect();
    assert!(roots.iter().any(|root| root.ends_with("engine/src/lib.rs")));
    let of = |root: &PathBuf| {
        graph::cycles(root)
            .into_iter()
            .map(|cycle| format!("{}: {cycle}", root.display()))
            .collect::<String>()
    };
    let report: String = roots.iter().map(of).collect();
    assert!(report.is_empty(), "move what both sides need into a file below them\n{report}");
}

fn cycles_in(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(folder.path().join(Path::new(name).parent().unwrap())).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    graph::cycles(&folder.path().join("lib.rs"))
}

/// Whether `low.rs` makes a cycle with a `high.rs` that depends on it.
fn is_cyclic(low: &str) -> bool {
    let root = "#[macro_use] mod high; mod low; pub use high::High as Tall;
        mod prelude { pub use crate::high::*; }";
    let high = "pub struct High(crate::low::Low); pub enum Kind { One } pub fn make() {}
        macro_rules! shout { () => {} } declare! { pub struct Made; } generate!(Hidden);";
    !cycles_in(&[("lib.rs", root), ("high.rs", high), ("low.rs", &format!("pub struct Low; {low}"))])
        .is_empty()
}

#[test]
fn a_cycle_is_found_however_it_is_named() {
    for low in [
        "use crate::high::High;",
        "use super::{high::{High as _}};",
        "use crate::Tall;",
        "use crate::high::Hidden;",
        "use crate::high::Kind::*;",
        "use crate::high::{self}; fn f() { high::make() }",
        "use crate::prelude::*; fn f(_: Vec<High>) {}",
        "use crate::prelude::*; fn f(_: Made) {}",
        "pub use crate::high::High; fn f(_: High) {}",
        "fn f() { use crate::high::make; }",
        "fn f() { assert!(matches!(g(), crate::high::Kind::One)) }",
        "fn f() { assert!(crate::high::make::<u8>()) }",
        "use crate::prelude::*; fn f(make: u8) {} fn g() { let make = make(); }",
        "fn f() { shout!() }",
        "macro_rules! m { () => { $crate::Tall } }",
        "mod inner { fn f() { super::super::high::make() } }",
    ] {
        assert!(is_cyclic(low), "{low}");
    }
}

#[test]
fn what_names_nothing_makes_no_cycle() {
    for low in [
        "",
        "pub use crate::high::High;",
        "use crate::prelude::*; fn f(low: Low) { low.make(); assert!(low.make()) }",
        "use crate::prelude::*; fn f(make: fn()) { make(); assert!(g::<*const u8>()) }",
        "use crate::prelude::*; struct High; fn f(_: High) {}",
        "use crate::prelude::*; use other::High; fn f(_: High) {}",
        "/// See [`crate::high::High`].\nfn f() { g(\"crate::high::High\") }",
        "#[cfg(test)] mod tests { use crate::high::High; }",
    ] {
        assert!(!is_cyclic(low), "{low}");
    }
}

#[test]
fn a_parent_and_its_child_can_make_a_cycle() {
    let files = [("lib.rs", "mod a; struct Top(a::A);"), ("a.rs", "use super::*; pub struct A(Box<Top>);")];
    let expected = "crate has a cycle among a, self:\n  lib.rs -> a.rs: A\n  a.rs -> lib.rs: Top\n";
    assert_eq!(cycles_in(&files), [expected]);
}

#[test]
fn folders_can_make_a_cycle_where_files_make_none() {
    let found = cycles_in(&[
        ("lib.rs", "mod a; mod b;"),
        ("a/mod.rs", "pub mod low; mod high;"),
        ("a/low.rs", "pub struct Low;"),
        ("a/high.rs", "use crate::b::Middle;"),
        ("b.rs", "pub struct Middle(crate::a::low::Low);"),
    ]);
    assert_eq!(found.len(), 1);
    assert!(found[0].starts_with("crate has a cycle among a, b:"), "{}", found[0]);
}
