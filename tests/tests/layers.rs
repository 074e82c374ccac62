//! No source files import each other in a cycle, and the folders of `sim` form layers.
//!
//! An import is a `use`, or a path in code or in a macro. It counts toward the file that defines the
//! item, through any re-exports and globs. `mod x;`, `#[cfg(test)]` code and doc links do not count.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, UseTree};

/// The top folders of `sim/src`. Each may import only those before it.
const SIM_LAYERS: [&str; 7] = ["base", "policy", "exec", "memory", "sm", "policies", "gpu"];

/// For each importing and imported file, the names that are imported.
type Imports = BTreeMap<(PathBuf, PathBuf), BTreeSet<String>>;
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    parent: usize,
    children: BTreeMap<String, usize>,
    items: BTreeSet<String>,
    /// Each name that a `use` brings in, with its path.
    uses: Vec<(String, Segments)>,
    globs: Vec<Segments>,
    /// The paths of its `use` lines and of its code.
    paths: BTreeSet<Segments>,
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    let mut conditions = conditions.filter_map(|it| it.meta.require_list().ok());
    conditions.any(|it| it.tokens.to_string() == "test")
}

impl Module {
    fn add_use(&mut self, tree: &UseTree, mut path: Segments) {
        let (last, name) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.add_use(&it.tree, path);
            }
            UseTree::Group(it) => {
                return it.items.iter().for_each(|it| self.add_use(it, path.clone()));
            }
            UseTree::Glob(_) => {
                self.paths.insert([&path[..], &["*".to_owned()]].concat());
                return self.globs.push(path);
            }
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.uses.extend(name.or(path.last().cloned()).map(|name| (name, path.clone())));
        self.paths.insert(path);
    }

    /// Finds the paths in a macro, whose contents `syn` does not parse.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(it) if it.as_char() == ':' => colons += 1,
                token => {
                    if std::mem::take(&mut colons) != 2 {
                        self.paths.insert(std::mem::take(&mut path));
                    }
                    match token {
                        TokenTree::Ident(it) => path.push(it.to_string()),
                        TokenTree::Group(it) => self.add_tokens(it.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.paths.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(it) => (&it.attrs, Some(&it.ident)),
            Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
            Item::Static(it) => (&it.attrs, Some(&it.ident)),
            Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            Item::Type(it) => (&it.attrs, Some(&it.ident)),
            Item::Union(it) => (&it.attrs, Some(&it.ident)),
            Item::Impl(it) => (&it.attrs, None),
            Item::Use(it) => (&it.attrs, None),
            _ => return visit::visit_item(self, item),
        };
        if !is_for_tests(attributes) {
            self.items.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(it) if is_for_tests(&it.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&item.tree, Segments::new());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|it| it.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.add_tokens(tokens.clone());
    }

    /// The path in `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// What a path leads to.
#[derive(Clone, Copy)]
enum Target {
    Module(usize),
    ItemOf(usize),
    OtherCrate,
}

/// The modules of a crate, from its root.
struct Crate(Vec<Module>);

impl Crate {
    fn read(root: &Path) -> Self {
        let mut modules = Self(Vec::new());
        modules.add(0, root, root.parent().unwrap(), &parse(root));
        modules
    }

    /// Adds a module and those within it, whose files are in `folder`.
    fn add(&mut self, parent: usize, file: &Path, folder: &Path, items: &[Item]) -> usize {
        let index = self.0.len();
        self.0.push(Module { file: file.to_owned(), parent, ..Module::default() });
        for item in items {
            let Item::Mod(module) = item else {
                self.0[index].visit_item(item);
                continue;
            };
            if is_for_tests(&module.attrs) {
                continue;
            }
            let name = module.ident.to_string();
            let inner = folder.join(&name);
            let child = match &module.content {
                Some((_, items)) => self.add(index, file, &inner, items),
                None => {
                    let mut files = [inner.with_extension("rs"), inner.join("mod.rs")].into_iter();
                    let given = given_path(&module.attrs).map(|it| file.with_file_name(it));
                    let folder = given.as_deref().and_then(Path::parent).unwrap_or(&inner);
                    let file = given.clone().or_else(|| files.find(|it| it.exists()));
                    let file = file.unwrap_or_else(|| panic!("no file for {}", inner.display()));
                    self.add(index, &file, folder, &parse(&file))
                }
            };
            self.0[index].children.insert(name, child);
        }
        index
    }

    /// `open` holds the names that are being looked up, since globs can lead in a circle.
    fn resolve(
        &self,
        from: usize,
        path: &[String],
        wants_module: bool,
        open: &mut Vec<(usize, String)>,
    ) -> Option<Target> {
        let mut at = from;
        for (position, name) in path.iter().enumerate() {
            let found = match name.as_str() {
                "crate" => Some(Target::Module(0)),
                "super" => Some(Target::Module(self.0[at].parent)),
                "self" => Some(Target::Module(at)),
                "*" => Some(Target::ItemOf(at)),
                _ => self.look_up(at, name, wants_module || position + 1 < path.len(), open),
            };
            match found {
                Some(Target::Module(module)) => at = module,
                // A name that its module does not show was made by a macro there.
                None if position > 0 => return Some(Target::ItemOf(at)),
                other => return other,
            }
        }
        Some(Target::Module(at))
    }

    /// A module and a function can have the same name, and `wants_module` chooses between them.
    fn look_up(
        &self,
        at: usize,
        name: &str,
        wants_module: bool,
        open: &mut Vec<(usize, String)>,
    ) -> Option<Target> {
        let module = &self.0[at];
        let child = module.children.get(name).map(|&it| Target::Module(it));
        if wants_module && child.is_some() {
            return child;
        }
        if module.items.contains(name) {
            return Some(Target::ItemOf(at));
        }
        if open.contains(&(at, name.to_owned())) {
            return child;
        }
        open.push((at, name.to_owned()));
        let used = module.uses.iter().find(|(it, _)| it == name);
        let used = used.map(|(_, path)| self.resolve(at, path, wants_module, open));
        let found = used.map(|it| it.unwrap_or(Target::OtherCrate)).or(child).or_else(|| {
            module.globs.iter().find_map(|glob| match self.resolve(at, glob, true, open)? {
                Target::Module(source) => self.look_up(source, name, wants_module, open),
                _ => None,
            })
        });
        open.pop();
        found
    }

    /// With paths relative to `folder`.
    fn imports(&self, folder: &Path) -> Imports {
        let file = |module: usize| self.0[module].file.strip_prefix(folder).unwrap().to_owned();
        let mut imports = Imports::new();
        for (from, module) in self.0.iter().enumerate() {
            for path in &module.paths {
                if let Some(Target::ItemOf(to)) = self.resolve(from, path, false, &mut Vec::new())
                    && file(from) != file(to)
                {
                    imports.entry((file(from), file(to))).or_default().insert(path.join("::"));
                }
            }
        }
        imports
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let parsed = syn::parse_file(&fs::read_to_string(file).unwrap());
    parsed.unwrap_or_else(|error| panic!("{}: {error}", file.display())).items
}

/// The value of `#[path = "..."]`.
fn given_path(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|it| it.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

fn imports_of(root: &Path) -> Imports {
    Crate::read(root).imports(root.parent().unwrap())
}

/// A line for each import that `is_wrong`.
fn listed(imports: &Imports, is_wrong: impl Fn(&Path, &Path) -> bool) -> Vec<String> {
    let wrong = imports.iter().filter(|((from, to), _)| is_wrong(from, to));
    let lines = wrong.map(|((from, to), paths)| {
        let paths = paths.iter().map(String::as_str);
        let mut paths: Vec<_> = paths.filter(|it| it.contains("::")).collect();
        paths.truncate(6);
        format!("{} -> {}: {}", from.display(), to.display(), paths.join(", "))
    });
    lines.collect()
}

/// For each group of files that import each other, the imports within it.
fn cycles(imports: &Imports) -> Vec<Vec<String>> {
    let edges = imports.keys().map(|(from, to)| (from.as_path(), to.as_path()));
    let groups = tarjan_scc(&DiGraphMap::<_, ()>::from_edges(edges));
    let groups = groups.into_iter().filter(|files| files.len() > 1);
    groups.map(|it| listed(imports, |from, to| it.contains(&from) && it.contains(&to))).collect()
}

/// The imports from a folder to a later one, or to a file at the root. Those files may import all.
fn against_layers(imports: &Imports, layers: &[&str]) -> Vec<String> {
    let layer = |file: &Path| {
        if file.components().count() == 1 {
            return layers.len();
        }
        let layer = layers.iter().position(|layer| file.starts_with(layer));
        layer.unwrap_or_else(|| panic!("{} is in none of the layers {layers:?}", file.display()))
    };
    listed(imports, |from, to| layer(from) < layer(to))
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The root file of each library, binary and example of the workspace.
fn crate_roots() -> Vec<PathBuf> {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let output = cargo.current_dir(workspace()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let targets = packages.iter().flat_map(|it| it["targets"].as_array().unwrap());
    let targets = targets.filter(|it| it["kind"][0] != "test");
    targets.map(|it| it["src_path"].as_str().unwrap().into()).collect()
}

#[test]
fn no_files_import_each_other_in_a_cycle() {
    let roots = crate_roots();
    assert!(roots.contains(&workspace().join("isa/src/lib.rs")));
    let mut found = String::new();
    for root in roots {
        for cycle in cycles(&imports_of(&root)) {
            found += &format!("\n{}:\n  {}", root.display(), cycle.join("\n  "));
        }
    }
    assert!(found.is_empty(), "these imports form cycles:{found}");
}

#[test]
fn the_folders_of_sim_import_only_earlier_ones() {
    let wrong = against_layers(&imports_of(&workspace().join("sim/src/lib.rs")), &SIM_LAYERS);
    assert!(wrong.is_empty(), "these imports go against {SIM_LAYERS:?}:\n{}", wrong.join("\n"));
}

/// A crate in which `high/b.rs` imports `low/a.rs`, which has this text.
fn made_up_crate(text: &str) -> Imports {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod high; mod low; pub use high::B as Renamed;"),
        ("low/mod.rs", "mod a; pub use a::*;"),
        ("low/a.rs", &format!("{text}\npub struct A;")),
        ("high/mod.rs", "mod b; pub use b::*;"),
        ("high/b.rs", "use crate::low::A; pub struct B(A);"),
    ];
    for (name, text) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), text).unwrap();
    }
    imports_of(&folder.path().join("lib.rs"))
}

#[test]
fn a_cycle_is_found_however_the_import_is_written() {
    for text in [
        "use crate::Renamed;",
        "use crate::high::{self}; fn f(_: high::B) {}",
        "fn f() { use super::super::high::B; }",
        "fn f() { assert!(size_of::<crate::high::B>() == 0); }",
        "use crate::high::*; fn f(_: B) {}",
        "mod inner { type C = crate::high::B; }",
    ] {
        let imports = made_up_crate(text);
        let is_named = |it: &String| it.starts_with("low/a.rs -> high/b.rs");
        assert!(cycles(&imports).concat().iter().any(is_named), "{text}");
        assert!(against_layers(&imports, &["low", "high"]).iter().any(is_named), "{text}");
    }
}

#[test]
fn tests_doc_links_and_other_crates_make_no_cycle() {
    for text in [
        "#[cfg(test)] mod tests { use crate::high::B; }",
        "impl A { #[cfg(test)] fn f(_: crate::high::B) {} }",
        "/// See [`crate::high::B`].",
        "use other::high::B;",
    ] {
        let imports = made_up_crate(text);
        assert_eq!(cycles(&imports), [[""; 0]; 0], "{text}");
        assert_eq!(against_layers(&imports, &["low", "high"]), [""; 0], "{text}");
        assert_eq!(against_layers(&imports, &["high", "low"]).len(), 1, "{text}");
    }
}
