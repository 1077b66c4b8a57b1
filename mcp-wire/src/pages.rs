//! Deals a tool's result out into pages.
//!
//! It works on the JSON text of the result, so it is the same for our own tools and for proxied ones.

use std::borrow::Cow;

use serde_json::Value;

use crate::cut;
use crate::json::{self, find_member, quoted};
use crate::unescape::without_lone_surrogates;
use crate::weight::tree_within;

const HEAVIEST_COMPARED: usize = 64 << 20;

#[derive(Default)]
pub struct ResultPage {
    /// The JSON text of each block of content.
    pub blocks: Vec<String>,
    /// Set if it has a part of a list that was structured content.
    pub structured: Option<String>,
    /// The bytes of text in it.
    pub size: usize,
}

struct Block<'a> {
    raw: &'a str,
    /// That of a text block or of an embedded text resource.
    text: Option<Cow<'a, str>>,
}

/// The pages of `result`, unless it fits on one.
pub fn into_pages(result: &str, size: usize) -> Option<Vec<ResultPage>> {
    let mut blocks = Vec::new();
    json::each_item(find_member(result, "content").unwrap_or("[]"), &mut |raw| {
        let text =
            find_member(find_member(raw, "resource").unwrap_or(raw), "text").and_then(text_of);
        blocks.push(Block { raw, text });
    })?;
    let structured = find_member(result, "structuredContent").filter(|raw| *raw != "null");
    let content_size: usize = blocks.iter().map(Block::size).sum();
    let is_repeated = structured.is_some_and(|data| is_repeated_in(&blocks, data));
    let unrepeated = structured.filter(|_| !is_repeated);
    if content_size + unrepeated.map_or(0, str::len) <= size {
        return None;
    }

    let mut dealer = Dealer { pages: vec![ResultPage::default()], size };
    let list = structured.map(unwrapped);
    for (index, block) in blocks.iter().enumerate() {
        let is_the_data = |text: &str| index == 0 && list.is_some_and(|list| is_same(text, list));
        match &block.text {
            Some(text) if is_the_data(text) => dealer.add_data(block.raw, text),
            Some(text) => dealer.add_text(block.raw, text),
            None => dealer.add(block.raw.to_owned(), block.size()),
        }
    }
    if let Some(data) = unrepeated {
        dealer.add_data(r#"{"type":"text","text":""}"#, unwrapped(data));
    }
    Some(dealer.pages)
}

impl Block<'_> {
    /// Images and other bytes cannot be cut, and a model does not read them as text.
    fn size(&self) -> usize {
        match &self.text {
            Some(text) => text.len(),
            None if find_member(self.raw, "type") == Some(r#""resource_link""#) => self.raw.len(),
            None => 0,
        }
    }
}

struct Dealer {
    pages: Vec<ResultPage>,
    size: usize,
}

impl Dealer {
    fn add_data(&mut self, block: &str, text: &str) {
        let Some(lists) = cut::list(text.trim(), self.size) else {
            return self.add_text(block, text);
        };
        let empty = with_text(block, "");
        for list in lists {
            self.add(with_text(&empty, &list), list.len());
            if let Some(page) = self.pages.last_mut() {
                page.structured = Some(json::on_one_line(json::object([("result", list)])));
            }
        }
    }

    fn add_text(&mut self, block: &str, text: &str) {
        // Every piece would otherwise have to skip over the whole text.
        let empty = with_text(block, "");
        for (index, piece) in cut::text(text, self.size).into_iter().enumerate() {
            // Hosts put line breaks between blocks, so no page may have two pieces of one text.
            if index > 0 {
                self.pages.push(ResultPage::default());
            }
            self.add(with_text(&empty, piece), piece.len());
        }
    }

    fn add(&mut self, block: String, size: usize) {
        match self.pages.last_mut() {
            Some(page) if page.size == 0 || page.size + size <= self.size => {
                page.blocks.push(block);
                page.size += size;
            }
            _ => self.pages.push(ResultPage { blocks: vec![block], structured: None, size }),
        }
    }
}

/// The same block with another text.
fn with_text(block: &str, text: &str) -> String {
    let mut members = Vec::new();
    json::each_member(block, &mut |key, raw| {
        let raw = match key {
            "text" => quoted(text),
            "resource" => with_text(raw, text),
            _ => raw.to_owned(),
        };
        members.push((key.to_owned(), raw));
    });
    json::object(members)
}

/// Whether the text of `blocks` says all that `data` does, in any of the ways that SDKs write it.
fn is_repeated_in(blocks: &[Block], data: &str) -> bool {
    let texts = || blocks.iter().filter_map(|block| block.text.as_deref());
    let inner = match json::members(data).as_deref() {
        Some([(_, only)]) => only,
        _ => data,
    };
    let one_block_for_each_item = || {
        let says = |block: &Block, item: &Value| {
            let is_item = |text: &str| item == text || tree(text).as_ref() == Some(item);
            block.text.as_deref().is_some_and(is_item) || is_item(block.raw)
        };
        let Some(Value::Array(items)) = tree(inner) else { return false };
        !items.is_empty()
            && items.len() == blocks.len()
            && blocks.iter().zip(&items).all(|(block, item)| says(block, item))
    };
    texts().any(|text| text == data || text == inner)
        || text_of(inner).is_some_and(|string| texts().any(|text| text == string))
        || texts().take(2).any(|text| is_same(text, inner) || is_same(text, data))
        || one_block_for_each_item()
}

fn is_same(text: &str, data: &str) -> bool {
    text == data || tree(text).is_some_and(|value| tree(data) == Some(value))
}

/// What is too heavy to compare counts as different, and so is paged twice but not lost.
fn tree(raw: &str) -> Option<Value> {
    tree_within(raw, HEAVIEST_COMPARED).ok()
}

/// What is inside `{"result": ..}`, in which a value that is no object travels.
fn unwrapped(data: &str) -> &str {
    match json::members(data).as_deref() {
        Some([(key, inner)]) if key == "result" && !inner.starts_with('{') => inner,
        _ => data,
    }
}

/// JavaScript leaves half a character where it has cut a string.
fn text_of(raw: &str) -> Option<Cow<'_, str>> {
    json::text(raw).or_else(|| Some(json::text(&without_lone_surrogates(raw))?.into_owned().into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn data_that_repeats_the_content_is_not_given_twice() {
        let text = "word ".repeat(16);
        let block = json!({"type": "text", "text": text});
        let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAA".repeat(99)});
        for result in [
            json!({"content": [block], "structuredContent": {"content": text}}),
            json!({"content": [block, image], "structuredContent": {"content": [block, image]}}),
            json!({"content": [block, {"type": "text", "text": "7"}], "structuredContent": {"result": [text, "7"]}}),
        ] {
            assert!(super::into_pages(&result.to_string(), 100).is_none(), "{result}");
        }
    }

    #[test]
    fn untidy_results_are_cut_too() {
        let long = "a".repeat(150);
        for result in [
            format!(r#"{{"content":[{{"type":"text","text":"{long}\ud83d"}}]}}"#),
            format!(r#"{{"structuredContent":{{"id":1,"body":"{long}"}}}}"#),
        ] {
            let sizes: Vec<_> =
                super::into_pages(&result, 100).unwrap().iter().map(|page| page.size).collect();
            assert!(matches!(sizes[..], [100, _]), "{sizes:?}");
        }
    }
}
