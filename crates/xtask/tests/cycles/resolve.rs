//! Finds the module that defines what a path names, through imports, re-exports and globs.

use crate::modules::{Modules, Segments};

enum Meaning {
    Module(Segments),
    /// Something that this module defines, and its name there.
    Item(Segments, String),
    /// Something of another crate.
    Foreign,
}

pub struct Resolver<'a> {
    modules: &'a Modules,
    /// The look-ups under way, since imports may lead back to where they began.
    open: Vec<(Segments, String)>,
}

impl<'a> Resolver<'a> {
    pub fn new(modules: &'a Modules) -> Self {
        Self { modules, open: Vec::new() }
    }

    /// Where and as what the thing that `path` names in `from` is defined: several if a name is in several namespaces.
    pub fn definers(&mut self, from: &[String], path: &[String]) -> Vec<(Segments, String)> {
        let items = self.follow(from, path).into_iter().filter_map(|meaning| match meaning {
            Meaning::Item(module, name) => Some((module, name)),
            _ => None,
        });
        items.collect()
    }

    /// The module of the `macro_rules` that is in scope in `from` by the order of the text.
    pub fn macro_definer(&self, from: &[String], name: &str) -> Option<Segments> {
        let definers = self.modules.iter().filter(|(_, module)| module.macros.contains(name));
        let in_scope = definers
            .filter(|(at, module)| from.starts_with(&at[..at.len() - usize::from(module.is_macro_use)]));
        in_scope.map(|(at, _)| at).max_by_key(|at| (from.starts_with(at), at.len())).cloned()
    }

    fn follow(&mut self, from: &[String], path: &[String]) -> Vec<Meaning> {
        let mut meanings = vec![Meaning::Module(from.to_vec())];
        for (place, name) in path.iter().enumerate() {
            let module = meanings.iter().find_map(|meaning| match meaning {
                Meaning::Module(module) => Some(module.clone()),
                _ => None,
            });
            // What follows a type is one of its members.
            let Some(module) = module else { break };
            meanings = match name.as_str() {
                "crate" => vec![Meaning::Module(Vec::new())],
                "self" => continue,
                "super" => vec![Meaning::Module(module[..module.len().saturating_sub(1)].to_vec())],
                _ => self.look_up(&module, name),
            };
            if meanings.is_empty() {
                // The code compiles, so a name that a module seems to lack is one that a macro makes there.
                return vec![if place == 0 { Meaning::Foreign } else { Meaning::Item(module, name.clone()) }];
            }
            if place + 1 < path.len() {
                // Only modules and types have members, and a type's name has a capital.
                let is_type = name.starts_with(char::is_uppercase);
                meanings.retain(|meaning| is_type || !matches!(meaning, Meaning::Item(..)));
                if meanings.is_empty() {
                    return vec![Meaning::Foreign];
                }
            }
        }
        meanings
    }

    fn look_up(&mut self, at: &[String], name: &str) -> Vec<Meaning> {
        let (module, key) = (&self.modules[at], (at.to_vec(), name.to_owned()));
        let child = [at, std::slice::from_ref(&key.1)].concat();
        let mut found = Vec::new();
        found.extend(self.modules.contains_key(&child).then_some(Meaning::Module(child)));
        found.extend(module.defined.contains(name).then(|| Meaning::Item(at.to_vec(), name.into())));
        if self.open.contains(&key) {
            return found;
        }
        self.open.push(key);
        for (_, path) in module.imports.iter().filter(|(alias, _)| alias == name) {
            found.extend(self.follow(at, path));
        }
        for glob in if found.is_empty() { &module.globs[..] } else { &[] } {
            for meaning in self.follow(at, glob) {
                if let Meaning::Module(source) = meaning {
                    found.extend(self.look_up(&source, name));
                }
            }
        }
        self.open.pop();
        found
    }
}
