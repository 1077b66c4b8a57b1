//! Puts the server together. It is apart from `main` so that tests can aim it at a mock API.

use std::path::PathBuf;

use mcpfn::prelude::*;
use mcpfn::{Builder, ItemInfo};

use super::api::Api;
use super::usage::{self, Usage};

pub fn builder(url: String, keys: PathBuf) -> Builder {
    server!(super::tools)
        .name("tracker")
        .instructions("The team's issues. Name a project in each call, or call use_project once.")
        .state_with(async move || Api::connect(&url, &keys).await)
        .state(Usage::default())
        .middleware(usage::count)
        .on_start(usage::flush_every_minute)
        .on_stop(usage::flush)
        .visible(is_visible)
    // reqwest's errors name the API's address, which is not for users to see.
}

fn is_visible(item: &ItemInfo, caller: Option<&Caller>) -> bool {
    let is_admin = caller.is_some_and(|caller| caller.has_scope("tracker:admin"));
    is_admin || !item.name().starts_with("admin_")
}
