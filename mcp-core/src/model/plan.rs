//! Builds a server from what the builder has collected, or reports every fault.

use mcpfn_schema::style::SchemaStyle;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::method::Method;

use super::changes::{Change, Editor};
use super::durability::open_store;
use super::item::{Item, Role};
use super::item_info::{ItemDetails, ItemInfo};
use super::lifecycle::{Hooks, Lifecycle};
use super::prepared::{CheckedTypes, STRICT_TWICE};
use super::server::Server;
use super::settings::Settings;
use super::state::StateType;
use super::transform::{Transform, TransformDetails};
use super::{app, needed_state};
use crate::base::error::BuildError;
use crate::session::bus::Replicas;
use crate::store::seal::Keys;

const NO_SHARED_KEY: &str = "replicas that share Redis, or another store, must share a key too, or none can open the \
    sessions and questions of another: set MCPFN_KEY to the output of `openssl rand -hex 32`";
const MALFORMED_KEY: &str = "a sealing key (MCPFN_KEY) is 64 hex digits, as from `openssl rand -hex 32`; \
    separate several with commas, newest first";
const NO_ITEMS: &str = "nothing is registered. Annotate a function with #[tool], #[resource] or \
    #[prompt]. A library that the binary never mentions is not linked: name it, as in \
    `server!(my_library)`. If items come only at run time, call `.dynamic()`";

/// What the builder collects.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Plan {
    pub settings: Settings,
    pub items: Vec<Item>,
    /// Each with its prefix.
    pub mounts: Vec<(String, Server)>,
    pub hooks: Hooks,
    pub keys: Option<String>,
    pub replicas: Option<Replicas>,
    /// The store is opened as the server is built, and not only when it serves.
    pub opens_store: bool,
    /// What is needed by something other than an item, each with the name of that.
    pub needed_states: Vec<(StateType, &'static str)>,
    pub faults: Vec<String>,
}

impl Plan {
    /// Whether it has tasks that must outlive the process.
    pub fn has_resumable_tasks(&self) -> bool {
        self.items.iter().any(|item| item.resumes)
            || self.mounts.iter().any(|(_, child)| child.capabilities().has_resumable_tasks())
    }

    /// Whether it has events of its own, or mounts any.
    pub fn has_events(&self) -> bool {
        self.items.iter().any(|item| item.kind == Kind::Event)
            || self.mounts.iter().any(|(_, child)| child.catalog().events.iter().next().is_some())
    }

    /// Whether it has a tool of this name, or mounts one.
    pub fn has_tool(&self, name: &str) -> bool {
        let is_mounted = |(prefix, child): &(String, Server)| {
            child
                .catalog()
                .tools
                .iter()
                .any(|tool| !tool.is_built_in() && tool.key_under(prefix) == name)
        };
        let is_it = |item: &Item| {
            item.kind == Kind::Tool && item.role == Role::Ordinary && item.key == name
        };
        self.items.iter().any(is_it) || self.mounts.iter().any(is_mounted)
    }

    /// Builds the server, or reports every fault.
    pub fn build(mut self) -> Result<Server, BuildError> {
        let unknown = self.settings.transforms.keys().filter(|name| !self.has_tool(name));
        let unknown =
            Vec::from_iter(unknown.map(|name| format!("there is no tool `{name}` to transform")));
        self.faults.extend(unknown);
        let Plan {
            mut settings,
            mut items,
            mounts,
            hooks,
            keys,
            replicas,
            opens_store,
            needed_states,
            mut faults,
        } = self;
        faults.extend(needed_state::faults(&settings, &items, &needed_states));
        faults.extend(settings.limits.check());
        settings.varies_by_caller = settings.hide_forbidden
            || !settings.visibility.is_empty()
            || settings.transforms.values().any(Transform::has_rules);
        if let Some(source) = &settings.own_source {
            settings.sources.push(source.clone());
            settings.varies_by_caller |= source.varies_by_caller();
            settings.dynamic = true;
        }
        for (prefix, child) in &mounts {
            if !child.settings().observers.is_empty() {
                faults.push(format!("the server that is mounted as `{prefix}` has an audit trail or metrics, which would not see its calls here; give them to the outer server"));
            }
            settings.sources.extend_from_slice(&child.settings().sources);
            settings.dynamic |= child.settings().dynamic;
            settings.varies_by_caller |= child.settings().varies_by_caller;
            settings.hide_forbidden |= child.settings().hide_forbidden;
        }
        if settings.strict_arguments && settings.schema_style == SchemaStyle::OpenAiStrict {
            faults.push(STRICT_TWICE.to_owned());
        }
        for (name, _) in &settings.methods {
            let is_repeated =
                settings.methods.iter().filter(|(other, _)| other == name).count() > 1;
            if is_repeated || Method::named(name) != Method::Unknown {
                faults.push(format!(
                    "the method `{name}` is served already; give yours another name"
                ));
            }
        }
        if replicas.as_ref().is_some_and(|store| store.open.is_none()) && keys.is_none() {
            faults.push(NO_SHARED_KEY.to_owned());
        }
        let keys = match Keys::new(keys.as_deref()) {
            Ok(keys) => keys,
            Err(_) => {
                faults.push(MALFORMED_KEY.to_owned());
                Keys::default()
            }
        };

        let mounted = mounts.iter().map(|(_, child)| child.clone()).collect();
        let server = Server::empty(settings, Lifecycle::new(hooks, mounted), keys, replicas);
        if let Some(source) = &server.settings().own_source {
            source.attach(server.notifier());
        }
        let sources = server.settings().sources.clone();
        server.bus().on_session_end(move |id| sources.iter().for_each(|one| one.session_ended(id)));
        let mut checked = CheckedTypes::default();
        app::mark_pages(&mut items);
        for item in items {
            match ItemInfo::prepare(item, server.settings(), &mut checked) {
                Ok(info) => faults.extend(Editor::wait().apply(&server, Change::adding(info))),
                Err(found) => faults.extend(found),
            }
        }
        for (prefix, child) in mounts {
            faults.extend(Editor::wait().mount(&server, &child, &prefix));
        }
        for name in server.settings().pinned_tools.iter().flatten() {
            if !server.settings().dynamic && server.catalog().tools.get(name).is_none() {
                faults.push(format!("there is no tool `{name}` to pin"));
            }
        }
        if faults.is_empty() && !server.settings().dynamic && server.settings().filters.is_empty() {
            faults.extend(missing_pages(&server));
        }
        let is_empty = server.catalog().iter().all(|info| info.is_built_in())
            && server.settings().methods.is_empty();
        if faults.is_empty() && is_empty && !server.settings().dynamic {
            faults.push(NO_ITEMS.to_owned());
        }
        if faults.is_empty() {
            faults.extend(server.bus().connect(server.name()).err().map(|error| error.to_string()));
        }
        if faults.is_empty() && opens_store {
            faults.extend(open_store(&server).err().map(|error| error.to_string()));
        }
        BuildError::check(faults)?;
        Ok(server)
    }
}

fn missing_pages(server: &Server) -> Vec<String> {
    let catalog = server.catalog();
    let fault = |tool: &ItemInfo| {
        let page = tool.item().own_page().filter(|page| catalog.resource(page).is_none())?;
        Some(tool.fault(&format!("its page `{page}` is not one of this server's resources")))
    };
    catalog.tools.iter().filter_map(|tool| fault(tool)).collect()
}
