//! Reads a crate's modules: what each defines, imports and names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Item, Lit, Meta, UseTree, Visibility};

/// The segments of a path. A module's own are counted from the crate's root.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// The module whose file holds this one: itself, unless it is written inline.
    pub owner: Segments,
    pub file: PathBuf,
    pub defined: BTreeSet<String>,
    pub macros: BTreeSet<String>,
    /// Whether its macros stay in scope after it.
    pub is_macro_use: bool,
    pub imports: Vec<(String, Segments)>,
    pub globs: Vec<Segments>,
    /// The paths in its code and in its private `use` lines.
    pub named: BTreeSet<Segments>,
    pub invoked: BTreeSet<String>,
    /// The variables so far of the function that is being read, which hide items of the same names.
    variables: BTreeSet<String>,
}

pub type Modules = BTreeMap<Segments, Module>;

pub fn read(root: &Path) -> Modules {
    let mut modules = Modules::new();
    read_file(&mut modules, Vec::new(), root, root.parent().unwrap());
    modules
}

fn read_file(modules: &mut Modules, at: Segments, file: &Path, folder: &Path) {
    let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let module = Module { owner: at.clone(), file: file.into(), ..Module::default() };
    read_items(modules, at, module, &syntax.items, folder);
}

fn read_items(modules: &mut Modules, at: Segments, mut module: Module, items: &[Item], folder: &Path) {
    for item in items {
        let Item::Mod(child) = item else {
            module.defined.extend(name_of(item).map(ToString::to_string));
            module.visit_item(item);
            continue;
        };
        // Unit tests stand above all that they test, and nothing else can name them.
        if child.attrs.iter().any(is_for_tests) {
            continue;
        }
        let name = child.ident.to_string();
        let (below, inner) = ([&at[..], std::slice::from_ref(&name)].concat(), folder.join(&name));
        if let Some((_, items)) = &child.content {
            let inline =
                Module { owner: module.owner.clone(), file: module.file.clone(), ..Module::default() };
            read_items(modules, below.clone(), inline, items, &inner);
        } else if let Some(path) = child.attrs.iter().find_map(given_path) {
            let file = module.file.with_file_name(path);
            read_file(modules, below.clone(), &file, file.parent().unwrap());
        } else {
            let file = Some(inner.with_extension("rs")).filter(|file| file.exists());
            read_file(modules, below.clone(), &file.unwrap_or_else(|| inner.join("mod.rs")), &inner);
        }
        modules.get_mut(&below).unwrap().is_macro_use = has(&child.attrs, "macro_use");
    }
    modules.insert(at, module);
}

fn name_of(item: &Item) -> Option<&syn::Ident> {
    Some(match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        Item::Union(it) => &it.ident,
        Item::Macro(it) => it.ident.as_ref()?,
        _ => return None,
    })
}

fn has(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident(name))
}

fn is_for_tests(attribute: &Attribute) -> bool {
    matches!(&attribute.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn given_path(attribute: &Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok().filter(|pair| pair.path.is_ident("path"))?;
    match &pair.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree, is_reexport: bool) {
        let (ident, alias) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.import(path, &it.tree, is_reexport);
            }
            UseTree::Group(it) => {
                return it.items.iter().for_each(|tree| self.import(path.clone(), tree, is_reexport));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        if ident != "self" {
            path.push(ident.to_string());
        }
        if !is_reexport {
            self.named.insert(path.clone());
        }
        self.imports.push((alias.unwrap_or_else(|| path.last().unwrap().clone()), path));
    }

    /// A macro's text has no grammar, so its paths are told by the tokens around them.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mark = |at: usize| match tokens.get(at) {
            Some(TokenTree::Punct(it)) => Some(it.as_char()),
            _ => None,
        };
        let is_separator = |at: usize| {
            matches!(tokens.get(at), Some(TokenTree::Punct(it)) if it.spacing() == Spacing::Joint)
                && [mark(at), mark(at + 1)] == [Some(':'); 2]
        };
        let mut path = Segments::new();
        for (at, token) in tokens.iter().enumerate() {
            let word = match token {
                TokenTree::Group(group) => {
                    path.clear();
                    self.scan(group.stream());
                    continue;
                }
                TokenTree::Ident(word) => word.to_string(),
                _ => continue,
            };
            let before = at.checked_sub(1).map(|at| tokens[at].to_string()).unwrap_or_default();
            let is_member = before == "." && mark(at.wrapping_sub(2)) != Some('.');
            if is_separator(at + 1) && !is_member {
                path.push(word);
                if mark(at + 3) == Some('<') {
                    self.named.insert(std::mem::take(&mut path));
                }
            } else if !path.is_empty() || !(is_member || before == "$" || mark(at + 1) == Some(':')) {
                if path.is_empty() && mark(at + 1) == Some('!') {
                    self.invoked.insert(word.clone());
                }
                path.push(word);
                self.named.insert(std::mem::take(&mut path));
            }
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(Vec::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        self.macros.extend(item.ident.as_ref().map(ToString::to_string));
        // A macro that wraps items defines them here.
        let words: Vec<_> = item.mac.tokens.clone().into_iter().map(|token| token.to_string()).collect();
        let items =
            words.windows(2).filter(|pair| ["enum", "fn", "struct", "trait", "type"].contains(&&*pair[0]));
        self.defined.extend(items.map(|pair| pair[1].clone()));
        self.visit_macro(&item.mac);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.invoked.extend(call.path.get_ident().map(ToString::to_string));
        self.visit_path(&call.path);
        self.scan(call.tokens.clone());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let is_variable = path.get_ident().is_some_and(|name| self.variables.contains(&name.to_string()));
        if path.leading_colon.is_none() && !is_variable {
            self.named.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.variables.clear();
        visit::visit_signature(self, signature);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().for_each(|value| self.visit_local_init(value));
        self.visit_pat(&local.pat);
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        let name = pattern.ident.to_string();
        // With a capital it is a constant or a variant.
        if name.starts_with(char::is_uppercase) {
            self.named.insert(vec![name]);
        } else {
            self.variables.insert(name);
        }
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_attribute(&mut self, _: &Attribute) {}
}
