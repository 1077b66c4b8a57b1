//! Readies an app's page for the host that reads it.

use mcpfn_wire::content::{meta_entry, text_mut};
use mcpfn_wire::message::{Message, content_of};

use crate::model::item_info::ItemInfo;
use crate::model::output::Output;

/// In our script for pages, what follows this is put before the name of each tool that it calls.
const PREFIX_MARK: &str = "mcpfn-tool-prefix:";

/// Repeats the page's settings in its contents, and tells its script what its tools are called here.
pub(super) fn complete(info: &ItemInfo, output: &mut Output) {
    let marked = format!("{PREFIX_MARK}{}", info.tool_prefix());
    if let Some(result) = &mut output.foreign {
        *result = result.replace(PREFIX_MARK, &marked).into();
    }
    for message in &mut output.messages {
        let mut content = content_of(message).clone();
        if let Some(text) = text_mut(&mut content) {
            *text = text.replace(PREFIX_MARK, &marked);
        }
        if let Some(settings) = info.item().field("_meta").get("ui")
            && meta_entry(&content, "ui").is_none()
        {
            content = content.with_meta("ui", settings.clone());
        }
        *message = Message::user(content);
    }
}
