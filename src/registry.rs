//! The annotated functions that were linked into the program, and which of them a server holds.

use std::any::{TypeId, type_name};
use std::panic::Location;

use mcpfn_command::lint::{LeftOut, LeftOutFunction};
use mcpfn_command::package::Package;
use mcpfn_core::setup::StateSlot;
use mcpfn_core::{Item, SchemaStyle, catalog};
use serde_json::Value;

use crate::builder::Builder;

pub struct Registration {
    pub package: &'static str,
    pub module: &'static str,
    /// The path of the type whose method it is, or nothing.
    pub owner: fn() -> &'static str,
    pub function: fn() -> TypeId,
    pub item: fn() -> Item,
}

#[linkme::distributed_slice]
pub static REGISTRY: [Registration];

/// An `#[mcp(..)]` on a module. It is applied by path, so that it also reaches the items that the
/// attribute could not see, such as those that a macro makes.
pub struct ModuleDefaults {
    pub package: &'static str,
    pub module: &'static str,
    pub apply: fn(Item) -> Item,
}

#[linkme::distributed_slice]
pub static MODULE_DEFAULTS: [ModuleDefaults];

/// One argument of `server!`.
pub struct Selector {
    pub path: &'static [&'static str],
    /// The type of the function that the path names, which survives any re-export.
    pub function: TypeId,
}

pub struct NotFunction;

pub fn type_id_of<T: 'static>(_: &T) -> TypeId {
    TypeId::of::<T>()
}

#[track_caller]
pub fn builder(package: Package, module: &str, selectors: &[Selector]) -> Builder {
    let mut builder = Builder::new(package.name, package.version);
    builder.package = package;
    let mut named = Vec::new();
    for selector in selectors {
        match selector.select(module) {
            Ok(found) => named.extend(found),
            Err(why) => builder.plan.faults.push(format!(
                "`server!` at {}: `{}` {why}",
                Location::caller(),
                selector.path.join("::")
            )),
        }
    }
    let is_chosen = |one: &&Registration| match selectors {
        // By package and not by crate, so that a binary gets the functions of its library.
        [] => one.package == package.name,
        _ => named.iter().any(|other| std::ptr::eq(*other, *one)),
    };
    builder.plan.items.extend(REGISTRY.iter().filter(is_chosen).map(Registration::to_item));
    let others = REGISTRY.iter().filter(|one| one.package != package.name);
    let left_out: Vec<_> =
        others.map(|one| LeftOutFunction { library: one.crate_name(), item: one.item }).collect();
    if selectors.is_empty() && !left_out.is_empty() {
        let left_out = LeftOut { functions: left_out, by: Location::caller() };
        builder.plan.settings.set_state(StateSlot::internal(left_out));
    }
    builder
}

#[track_caller]
pub fn definition_of<F: 'static>(_function: &F, style: Option<SchemaStyle>) -> Value {
    let Some(found) = REGISTRY.iter().find(|one| (one.function)() == TypeId::of::<F>()) else {
        panic!("`{}` has no #[tool], #[resource] or #[prompt]", type_name::<F>());
    };
    match catalog::definition(found.to_item(), style) {
        Ok(definition) => definition,
        Err(faults) => panic!("{faults}"),
    }
}

impl Registration {
    /// Its item, with the defaults of the modules around it, of which the innermost wins.
    fn to_item(&self) -> Item {
        let is_around = |defaults: &&ModuleDefaults| {
            let rest = self.module.strip_prefix(defaults.module);
            defaults.package == self.package
                && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
        };
        let mut around: Vec<_> = MODULE_DEFAULTS.iter().filter(is_around).collect();
        around.sort_by_key(|defaults| std::cmp::Reverse(defaults.module.len()));
        around.iter().fold((self.item)(), |item, defaults| (defaults.apply)(item))
    }

    pub fn crate_name(&self) -> &'static str {
        self.module.split("::").next().unwrap_or_default()
    }

    /// The paths of its module and of its type, each ending in `::`.
    fn parents(&self) -> [String; 2] {
        [self.module, (self.owner)()].map(|path| format!("{path}::"))
    }
}

/// The functions in the module or type at `prefix`, at any depth.
fn under(prefix: &str) -> Vec<&'static Registration> {
    let prefix = format!("{prefix}::");
    REGISTRY
        .iter()
        .filter(|one| one.parents().iter().any(|parent| parent.starts_with(&prefix)))
        .collect()
}

impl Selector {
    /// A macro cannot ask the compiler which module a path means, so this reads it as Rust does:
    /// from the calling module, then as a crate, and last as something imported.
    fn select(&self, module: &str) -> Result<Vec<&'static Registration>, &'static str> {
        let mut relative: Vec<&str> = module.split("::").collect();
        for &segment in self.path {
            match segment {
                "crate" => relative.truncate(1),
                "super" => relative.truncate(relative.len().saturating_sub(1)),
                "self" => {}
                _ => relative.push(segment),
            }
        }
        let mut found: Vec<_> =
            REGISTRY.iter().filter(|one| (one.function)() == self.function).collect();
        found.extend(under(&relative.join("::")));
        if found.is_empty() {
            found = under(&self.path.join("::"));
        }
        if found.is_empty() { self.select_imported() } else { Ok(found) }
    }

    /// An imported path has lost its start, so this looks for the one full path that ends with it.
    fn select_imported(&self) -> Result<Vec<&'static Registration>, &'static str> {
        let named =
            self.path.iter().filter(|segment| !["crate", "super", "self"].contains(segment));
        let tail: String = named.map(|segment| format!("::{segment}")).collect();
        let up_to_tail = |parent: String| {
            let start = parent.find(&format!("{tail}::"))?;
            Some(parent[..start + tail.len()].to_owned())
        };
        let mut candidates: Vec<_> =
            REGISTRY.iter().flat_map(Registration::parents).filter_map(up_to_tail).collect();
        candidates.dedup();
        match &candidates[..] {
            [] => Err(
                "holds no annotated function; if it is imported under another name, write its full path",
            ),
            [path] => Ok(under(path)),
            _ => Err("could mean several modules; write its full path"),
        }
    }
}

/// The [`Package`] of the crate in which it is expanded.
#[doc(hidden)]
#[macro_export]
macro_rules! __package {
    () => {{
        const FIELDS: &[&str] = &[
            ::core::env!("CARGO_PKG_NAME"),
            ::core::env!("CARGO_PKG_VERSION"),
            $crate::__package!("CARGO_PKG_DESCRIPTION"),
            $crate::__package!("CARGO_PKG_AUTHORS"),
            $crate::__package!("CARGO_PKG_LICENSE"),
            $crate::__package!("CARGO_PKG_HOMEPAGE"),
            $crate::__package!("CARGO_PKG_REPOSITORY"),
            $crate::__package!("CARGO_PKG_README"),
            if ::core::cfg!(debug_assertions) {
                $crate::__package!("CARGO_MANIFEST_DIR")
            } else {
                ""
            },
            $crate::__package!("CARGO_CRATE_NAME"),
            $crate::__package!("CARGO_BIN_NAME"),
        ];
        static RECORD: [u8; $crate::__private::record_size(FIELDS)] =
            $crate::__private::record(FIELDS);
        $crate::__private::Package::read(&RECORD).unwrap_or_default()
    }};
    // Build tools other than cargo set only some of these.
    ($variable:literal) => {
        match ::core::option_env!($variable) {
            ::core::option::Option::Some(value) => value,
            ::core::option::Option::None => "",
        }
    };
}

/// The type of the function that a path names, or else that of `NotFunction`.
#[doc(hidden)]
#[macro_export]
macro_rules! __function_at {
    // Rust 1.90 cannot import this.
    (self) => {
        $crate::__private::type_id_of(&$crate::__private::NotFunction)
    };
    ($($segment:ident)::+) => {{
        // The import shadows this only if the path names a function.
        #[allow(dead_code)]
        const __selected: $crate::__private::NotFunction = $crate::__private::NotFunction;
        {
            #[allow(unused_imports)]
            use $($segment)::+ as __selected;
            $crate::__private::type_id_of(&__selected)
        }
    }};
}
