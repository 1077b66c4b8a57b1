//! Who may import whom. These tests read the source as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The core's modules. Each may import only from itself and from earlier rows.
const CORE_LAYERS: &[&[&str]] =
    &[&["base"], &["store"], &["session"], &["model"], &["handler"], &["dispatch"], &["builtin"]];

#[test]
fn the_core_imports_only_from_earlier_layers() {
    assert_none(Crate::read("mcp-core/src").layer_faults(CORE_LAYERS));
}

#[test]
fn no_crate_has_a_cycle_of_modules() {
    assert_none(crates().iter().filter_map(Crate::cycle).collect());
}

/// An import through the root would hide from the tests above which module it depends on.
#[test]
fn nothing_is_imported_through_a_root() {
    assert_none(crates().iter().flat_map(Crate::imports_through_root).collect());
}

/// The lines of `cargo tree` for a package with all of its features: each name, and its features.
fn dependencies(package: &str) -> BTreeMap<String, String> {
    let output = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["tree", "--all-features", "--edges=normal", "--prefix=none", "--format={p} {f}"])
        .args(["--package", package])
        .current_dir(workspace())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let lines = tree.lines().filter_map(|line| line.split_once(' '));
    lines.map(|(name, rest)| (name.to_owned(), rest.to_owned())).collect()
}

#[test]
fn the_wire_crate_needs_neither_tokio_nor_schemars() {
    let all = dependencies("mcpfn-wire");
    assert!(
        all.contains_key("serde") && !all.contains_key("tokio") && !all.contains_key("schemars")
    );
}

#[test]
fn the_schema_crate_needs_no_tokio() {
    let all = dependencies("mcpfn-schema");
    assert!(all.contains_key("schemars") && !all.contains_key("tokio"));
}

#[test]
fn the_client_needs_nothing_of_the_server() {
    let ours = dependencies("mcpfn-client").into_keys().filter(|name| name.starts_with("mcpfn"));
    assert_eq!(
        ours.collect::<Vec<_>>(),
        ["mcpfn-client", "mcpfn-skills", "mcpfn-web", "mcpfn-wire"]
    );
}

#[test]
fn outbound_http_has_one_library() {
    let all = dependencies("mcpfn");
    assert!(all.contains_key("reqwest") && !all.contains_key("ureq"));
}

/// With two, rustls panics in any library that leaves the choice to it.
#[test]
fn all_features_together_have_one_crypto_provider() {
    let all = dependencies("mcpfn");
    assert!(
        all.contains_key("aws-lc-rs") && !all.contains_key("ring") && !all.contains_key("openssl")
    );
}

#[test]
fn the_scanner_finds_each_form_of_import() {
    let found = |path: &str, text: &str| {
        let imports = imports(path, text);
        imports.into_iter().map(|import| import.name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(found("m.rs", "use crate::a::B; fn f() { crate::c::d() }"), "a c");
    assert_eq!(found("m.rs", "use crate::{\n a,\n b::{c, d},\n E as F,\n};"), "a b E");
    assert_eq!(found("m.rs", "use crate::*; use super::{a, b::C};"), "* a b");
    assert_eq!(found("m/mod.rs", "use super::a;"), "a");
    assert_eq!(found("m/n.rs", "use super::near; use super::super::far;"), "far");
    assert_eq!(found("m/n.rs", "use super::{near, super::far};"), "far");
    assert_eq!(found("m.rs", "mod t { use super::*; use super::super::a; } use super::b;"), "a b");
    assert_eq!(found("m.rs", "pub(crate) fn f() {} pub(super) fn g() { $crate::a() }"), "");
    assert_eq!(found("m.rs", "// crate::a\n/* /* */ crate::b */ use crate::c;"), "c");
    assert_eq!(found("m.rs", r#"f("\" crate::a //", '"', '\'', crate::b::<'c>);"#), "b");
    assert_eq!(found("m.rs", r##"f(r#"" crate::a"#, r"\", crate::b);"##), "b");
}

#[test]
fn each_rule_reports_what_breaks_it() {
    let sample = Crate::new(
        "src",
        &[
            ("lib.rs", "pub use crate::a::A; #[macro_export] macro_rules! bail { () => {} }"),
            ("bin/tool.rs", "use crate::Anything;"),
            ("a.rs", "use crate::{b::B, bail};"),
            ("b/mod.rs", "use crate::b::inner;"),
            ("b/inner.rs", "use super::super::c::C;"),
            ("c.rs", "use crate::b::B;\nuse crate::A;"),
        ],
    );
    assert_eq!(sample.cycle().unwrap(), "src has a cycle: b -> c -> b");
    assert_eq!(sample.imports_through_root(), ["src/c.rs:2 imports `A` through the root"]);
    assert_eq!(
        sample.layer_faults(&[&["c"], &["a", "b"]]),
        [
            "src/a.rs:1 imports `b`, which is not in an earlier layer than `a`",
            "src/c.rs:1 imports `b`, which is not in an earlier layer than `c`",
        ]
    );

    let sample = Crate::new("src", &[("a.rs", ""), ("b.rs", "use crate::a::A;")]);
    assert_eq!(sample.cycle(), None);
    assert_none(sample.layer_faults(&[&["a"], &["b"]]));
    assert_eq!(sample.layer_faults(&[&["a"]]), ["`b` in src belongs to no layer"]);
}

#[track_caller]
fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn crates() -> Vec<Crate> {
    let mut crates = vec![Crate::read("src"), Crate::read("benches/driver/src")];
    for entry in fs::read_dir(workspace()).unwrap() {
        let name = entry.unwrap().file_name().to_string_lossy().into_owned();
        if name.starts_with("mcp-") {
            crates.push(Crate::read(&format!("{name}/src")));
        }
    }
    crates
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let mut files = Vec::new();
    for entry in entries {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files.sort();
    files
}

struct Crate {
    folder: String,
    /// Each top-level module, with what its files import.
    modules: BTreeMap<String, Vec<Import>>,
    /// These have no path but the one through the root.
    exported_macros: BTreeSet<String>,
}

/// A path that starts from the crate's root.
struct Import {
    /// The first name after the root.
    name: String,
    /// The file and line.
    place: String,
}

impl Crate {
    fn read(folder: &str) -> Crate {
        let root = workspace().join(folder);
        let mut files = Vec::new();
        for path in rust_files(&root) {
            let relative = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
            files.push((relative, fs::read_to_string(&path).unwrap()));
        }
        assert!(!files.is_empty(), "{folder} holds no Rust");
        Crate::new(folder, &files)
    }

    /// Takes each file's path within the folder, and its text.
    fn new<S: AsRef<str>>(folder: &str, files: &[(S, S)]) -> Crate {
        let mut modules = BTreeMap::<String, Vec<Import>>::new();
        let mut exported_macros = BTreeSet::new();
        for (path, text) in files {
            exported_macros.extend(macros_exported_by(text.as_ref()));
            let module = path.as_ref().split(['/', '.']).next().unwrap();
            if !matches!(module, "lib" | "main" | "bin") {
                let found = imports(path.as_ref(), text.as_ref());
                modules.entry(module.to_owned()).or_default().extend(found);
            }
        }
        Crate { folder: folder.to_owned(), modules, exported_macros }
    }

    fn imports_of_other_modules(&self, module: &str) -> impl Iterator<Item = &Import> {
        let imports = self.modules[module].iter();
        imports.filter(move |it| it.name != module && self.modules.contains_key(&it.name))
    }

    fn layer_faults(&self, layers: &[&[&str]]) -> Vec<String> {
        let folder = &self.folder;
        let layer_of = |module: &str| layers.iter().position(|layer| layer.contains(&module));
        let mut faults = Vec::new();
        for module in self.modules.keys() {
            let Some(layer) = layer_of(module) else {
                faults.push(format!("`{module}` in {folder} belongs to no layer"));
                continue;
            };
            for Import { name, place } in self.imports_of_other_modules(module) {
                if layer_of(name).is_some_and(|imported| imported >= layer) {
                    faults.push(format!(
                        "{folder}/{place} imports `{name}`, \
                         which is not in an earlier layer than `{module}`"
                    ));
                }
            }
        }
        faults
    }

    fn cycle(&self) -> Option<String> {
        let cycle = self.modules.keys().find_map(|module| self.cycle_from(&[module]))?;
        Some(format!("{} has a cycle: {cycle}", self.folder))
    }

    fn cycle_from(&self, trail: &[&str]) -> Option<String> {
        let (last, earlier) = trail.split_last()?;
        if let Some(start) = earlier.iter().position(|module| module == last) {
            return Some(trail[start..].join(" -> "));
        }
        let imported: BTreeSet<_> =
            self.imports_of_other_modules(last).map(|import| import.name.as_str()).collect();
        imported.into_iter().find_map(|next| self.cycle_from(&[trail, &[next]].concat()))
    }

    fn imports_through_root(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for Import { name, place } in self.modules.values().flatten() {
            if !self.modules.contains_key(name) && !self.exported_macros.contains(name) {
                faults.push(format!("{}/{place} imports `{name}` through the root", self.folder));
            }
        }
        faults
    }
}

fn macros_exported_by(text: &str) -> Vec<String> {
    let tokens = tokens(text);
    let mut names = Vec::new();
    for rest in tokens.split(|token| token.text == "macro_export").skip(1) {
        let mut definition = rest.iter().skip_while(|token| token.text != "macro_rules");
        names.extend(definition.nth(2).map(|name| name.text.to_owned()));
    }
    names
}

/// The paths in a file that start with `crate`, or with enough of `super` to reach the root.
fn imports(path: &str, text: &str) -> Vec<Import> {
    let file_depth = path.trim_end_matches("/mod.rs").split('/').count();
    let tokens = tokens(text);
    let text_before = |at: usize, back: usize| at.checked_sub(back).map(|at| tokens[at].text);

    // For each open brace, whether it opens a module.
    let mut braces = Vec::new();
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "{" => braces.push(text_before(at, 2) == Some("mod")),
            "}" => _ = braces.pop(),
            "crate" => follow(&tokens[at + 1..], 0, &mut names),
            "super" if text_before(at, 1) != Some("::") => {
                let depth = file_depth + braces.iter().filter(|&&is_module| is_module).count();
                follow(&tokens[at + 1..], depth - 1, &mut names);
            }
            _ => {}
        }
    }
    let import = |name: &Token| {
        let line = text[..name.offset].matches('\n').count() + 1;
        Import { name: name.text.to_owned(), place: format!("{path}:{line}") }
    };
    names.iter().map(import).collect()
}

/// Follows the rest of a path from a module `depth` below the root, to the root's names in it.
fn follow<'a>(rest: &[Token<'a>], depth: usize, names: &mut Vec<Token<'a>>) {
    let [separator, rest @ ..] = rest else { return };
    if separator.text != "::" {
        return;
    }
    let branches = if rest[0].text == "{" { branches(rest) } else { vec![rest] };
    for branch in branches {
        if depth == 0 {
            names.push(branch[0]);
        } else if branch[0].text == "super" {
            follow(&branch[1..], depth - 1, names);
        }
    }
}

/// Where each member of a group such as `{a, b::{c, d}}` starts.
fn branches<'a, 'b>(group: &'b [Token<'a>]) -> Vec<&'b [Token<'a>]> {
    let mut branches = Vec::new();
    let mut nesting = 0;
    for (at, token) in group.iter().enumerate() {
        match token.text {
            "{" => nesting += 1,
            "}" if nesting == 1 => break,
            "}" => nesting -= 1,
            _ => {}
        }
        if nesting == 1 && matches!(token.text, "{" | ",") && group[at + 1].text != "}" {
            branches.push(&group[at + 1..]);
        }
    }
    branches
}

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    offset: usize,
}

/// Splits Rust source into tokens, without comments. A literal is one token, and so is `$crate`.
fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut offset = 0;
    while offset < source.len() {
        let rest = &source[offset..];
        let text = &rest[..token_length(rest)];
        if !text.trim().is_empty() && !text.starts_with("//") && !text.starts_with("/*") {
            tokens.push(Token { text, offset });
        }
        offset += text.len();
    }
    tokens
}

fn token_length(text: &str) -> usize {
    let is_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '$');
    let word = text.find(|letter| !is_word(letter)).unwrap_or(text.len());
    let after_hashes = text[word..].trim_start_matches('#');
    if matches!(&text[..word], "r" | "br" | "cr") && after_hashes.starts_with('"') {
        let quote = text.len() - after_hashes.len();
        let end = format!("\"{}", &text[word..quote]);
        return quote + 1 + after_hashes[1..].find(&end).unwrap() + end.len();
    }
    match text.as_bytes() {
        _ if word > 0 => word,
        [b':', b':', ..] => 2,
        [b'/', b'/', ..] => text.find('\n').unwrap_or(text.len()),
        [b'/', b'*', ..] => block_comment_length(text.as_bytes()),
        [b'"', ..] | [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..] => quoted_length(text.as_bytes()),
        _ => text.chars().next().unwrap().len_utf8(),
    }
}

fn block_comment_length(text: &[u8]) -> usize {
    let mut at = 2;
    while !text[at..].starts_with(b"*/") {
        at += if text[at..].starts_with(b"/*") { block_comment_length(&text[at..]) } else { 1 };
    }
    at + 2
}

fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while text[at] != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}
