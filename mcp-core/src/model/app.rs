//! The Apps extension: a tool names a `ui://` resource, its page, which the host shows.

use mcpfn_wire::extension::{OLD_PAGE_KEY, PAGE_MIME_TYPE, PAGE_SCHEME, is_app_only, page_in};
use mcpfn_wire::kind::Kind;
use mcpfn_wire::syntax::to_ascii;
use serde_json::{Value, json};

use super::item::Item;
use super::item_info::ItemInfo;

const PERMISSIONS: [&str; 4] = ["camera", "microphone", "geolocation", "clipboardWrite"];

macro_rules! origin_lists {
    ($($(#[$doc:meta])* $method:ident => $key:literal;)*) => {$(
        $(#[$doc])*
        pub fn $method(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.allow(stringify!($method), $key, origins.into_iter().map(Into::into).collect())
        }
    )*};
}

/// The options of apps, which let a tool show a page.
impl Item {
    /// Makes the host show the resource at this `ui://` URI as a web page, with the tool's result.
    ///
    /// ```
    /// # use mcpfn::Item;
    /// let page = Item::resource("ui://clock", async |_, ()| Ok("<p>Noon</p>")).border(true);
    /// let tool = Item::tool("time", async |_, ()| Ok("Noon")).app("ui://clock");
    /// ```
    pub fn app(mut self, page: impl Into<String>) -> Self {
        let page = page.into();
        if !page.starts_with(PAGE_SCHEME) {
            self.faults.push(format!("the URI of its page must start with `{PAGE_SCHEME}`"));
        }
        self.ui_mut()["resourceUri"] = to_ascii(&page).into();
        self.only_for(Kind::Tool, "app")
    }

    /// Marks a tool as only for pages to call, so that a host with apps keeps it from the model.
    /// This is not access control: any client can still call it.
    pub fn app_only(mut self, value: bool) -> Self {
        self.ui_mut()["visibility"] = if value { json!(["app"]) } else { json!(["model", "app"]) };
        self.only_for(Kind::Tool, "app_only")
    }

    origin_lists! {
        /// Sets the origins that a page may reach with `fetch` or a WebSocket.
        ///
        /// ```
        /// # use mcpfn::Item;
        /// let page = Item::resource("ui://map", async |_, ()| Ok("<div id=map></div>"))
        ///     .connect_domains(["https://api.example.com"])
        ///     .resource_domains(["https://tiles.example.com"])
        ///     .permissions(["geolocation"]);
        /// ```
        connect_domains => "connectDomains";
        /// Sets the origins from which a page may load scripts, styles, fonts, images and media.
        resource_domains => "resourceDomains";
        /// Sets the origins that a page may show in frames.
        frame_domains => "frameDomains";
        /// Sets the origins that a page may name in a `<base>` element.
        base_uri_domains => "baseUriDomains";
    }

    /// Adds permissions that a page asks the browser for: `camera`, `microphone`, `geolocation` or
    /// `clipboardWrite`.
    pub fn permissions(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for name in names.into_iter().map(Into::into) {
            if !PERMISSIONS.contains(&name.as_str()) {
                let known = PERMISSIONS.join(", ");
                self.faults.push(format!("there is no permission {name:?}; there are {known}"));
            }
            self.ui_mut()["permissions"][name] = json!({});
        }
        self.only_for_page("permissions")
    }

    /// Sets whether the host should draw a border and a background for a page.
    pub fn border(mut self, value: bool) -> Self {
        self.ui_mut()["prefersBorder"] = value.into();
        self.only_for_page("border")
    }

    fn allow(mut self, option: &str, key: &str, origins: Vec<String>) -> Self {
        // A host joins them into a header, in which these characters would start something else.
        let is_plain = |letter: char| letter.is_ascii_graphic() && !";,'\"".contains(letter);
        for origin in origins.iter().filter(|text| text.is_empty() || !text.chars().all(is_plain)) {
            self.faults.push(format!(
                "{origin:?} in `{option}` is not one origin, such as \"https://*.example.com\""
            ));
        }
        self.ui_mut()["csp"][key] = origins.into();
        self.only_for_page(option)
    }

    fn only_for_page(mut self, option: &str) -> Self {
        if self.kind != Kind::Resource || !self.key.starts_with(PAGE_SCHEME) {
            self.faults.push(format!("`{option}` applies only to a `{PAGE_SCHEME}` resource"));
        }
        self
    }

    fn ui_mut(&mut self) -> &mut Value {
        self.ui.get_or_insert_with(|| Box::new(json!({})))
    }

    /// Puts these options in `_meta`, beside whatever the user put there.
    pub(super) fn with_ui_listed(mut self) -> Item {
        let Some(ui) = &self.ui else { return self };
        let mut meta = self.field("_meta").as_object().cloned().unwrap_or_default();
        let mut merged = meta.get("ui").and_then(Value::as_object).cloned().unwrap_or_default();
        merged.extend(ui.as_object().cloned().unwrap_or_default());
        if let Some(page) = ui.get("resourceUri") {
            meta.insert(OLD_PAGE_KEY.to_owned(), page.clone());
        }
        if !merged.is_empty() {
            meta.insert("ui".to_owned(), merged.into());
        }
        if !meta.is_empty() {
            self = self.with("_meta", meta);
        }
        if self.kind == Kind::Resource && self.field("mimeType").is_null() {
            self = self.with("mimeType", PAGE_MIME_TYPE);
        }
        self
    }

    /// The URI that was given to `app`.
    pub(super) fn own_page(&self) -> Option<&str> {
        self.ui.as_ref()?["resourceUri"].as_str()
    }
}

/// Makes a page of each resource that one of the tools names.
pub(super) fn mark_pages(items: &mut [Item]) {
    let named: Vec<_> = items.iter().filter_map(Item::own_page).map(String::from).collect();
    for item in items.iter_mut().filter(|item| item.kind == Kind::Resource) {
        if named.iter().any(|page| *page == to_ascii(&item.key)) {
            item.ui_mut();
        }
    }
}

impl ItemInfo {
    /// Whether it is a resource that a host shows as a page.
    pub(crate) fn is_page(&self) -> bool {
        // Other servers list a page with no MIME type, or with another spelling of it.
        let item = self.item();
        item.key.starts_with(PAGE_SCHEME)
            && (item.foreign.is_some() || item.field("mimeType") == PAGE_MIME_TYPE)
    }

    /// Whether it is a tool that only pages should call.
    pub(crate) fn is_app_only(&self) -> bool {
        is_app_only(self.item().field("_meta"))
    }

    /// Whether it is a tool that has a page, or says that pages call it. A host must find such a tool in
    /// the list, and a page needs its whole result.
    pub(crate) fn is_app_tool(&self) -> bool {
        let meta = self.item().field("_meta");
        self.kind() == Kind::Tool
            && (page_in(meta).is_some()
                || meta["ui"]["visibility"]
                    .as_array()
                    .is_some_and(|audience| audience.contains(&json!("app"))))
    }

    /// What stands before the names that its own server gave its tools.
    pub(crate) fn tool_prefix(&self) -> String {
        let own = self.foreign().map(|foreign| foreign.tool_prefix());
        self.prefix().to_owned() + &own.unwrap_or_default()
    }
}
