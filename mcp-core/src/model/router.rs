//! Finds the template for a URI without trying them all.
//!
//! Each template is filed under one whole word of its literal text, the rarest when it was added.
//! A URI is tried only against the templates filed under its own words.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use mcpfn_wire::template::Template;

use super::item_info::{ItemDetails, ItemInfo};

pub(super) struct Router {
    /// Which of an item's templates it goes by.
    form: fn(&ItemInfo) -> Option<&Template>,
    by_word: HashMap<Vec<u8>, Vec<Arc<ItemInfo>>>,
}

fn words(text: &str) -> impl Iterator<Item = &[u8]> {
    text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric())
}

/// The words that every matching URI has. One that touches a variable may run into its value.
/// The scheme is always among them.
fn whole_words(template: &Template) -> impl Iterator<Item = &[u8]> {
    template.literals.iter().enumerate().flat_map(|(index, literal)| {
        let mut words: Vec<_> = words(literal).skip(usize::from(index > 0)).collect();
        if index + 1 < template.literals.len() {
            words.pop();
        }
        words
    })
}

/// Of the templates that match, the least wins: the one with the most literal text, and then the one
/// whose variables span fewer slashes.
pub(super) fn rank(template: &Template) -> (Reverse<usize>, usize) {
    (Reverse(template.literals.iter().map(String::len).sum()), template.spanning_variables)
}

impl Router {
    pub(super) fn new(form: fn(&ItemInfo) -> Option<&Template>) -> Router {
        Router { form, by_word: HashMap::default() }
    }

    fn filed(&self, word: &[u8]) -> &[Arc<ItemInfo>] {
        self.by_word.get(word).map_or(&[], Vec::as_slice)
    }

    /// A template that matches the very same URIs.
    pub(super) fn equivalent(&self, info: &ItemInfo) -> Option<&Arc<ItemInfo>> {
        let template = (self.form)(info)?;
        let mut near = whole_words(template).flat_map(|word| self.filed(word));
        near.find(|other| (self.form)(other).is_some_and(|other| other.pattern == template.pattern))
    }

    pub(super) fn insert(&mut self, info: &Arc<ItemInfo>) {
        let Some(template) = (self.form)(info) else { return };
        let words: Vec<_> = whole_words(template).collect();
        // Among equals take the last: schemes and first segments are the most shared.
        let rarest =
            words.into_iter().rev().min_by_key(|word| (word.is_empty(), self.filed(word).len()));
        self.by_word.entry(rarest.unwrap_or_default().to_owned()).or_default().push(info.clone());
    }

    pub(super) fn remove(&mut self, info: &Arc<ItemInfo>) {
        for word in (self.form)(info).into_iter().flat_map(whole_words) {
            if let Some(filed) = self.by_word.get_mut(word) {
                filed.retain(|other| !Arc::ptr_eq(other, info));
                if filed.is_empty() {
                    self.by_word.remove(word);
                }
            }
        }
    }

    pub(super) fn find(&self, uri: &str) -> Option<(Arc<ItemInfo>, String)> {
        let mut near: Vec<&[Arc<ItemInfo>]> = Vec::new();
        for filed in words(uri).map(|word| self.filed(word)).filter(|filed| !filed.is_empty()) {
            if !near.iter().any(|seen| std::ptr::eq(*seen, filed)) {
                near.push(filed);
            }
        }
        let matching = near.into_iter().flatten().filter_map(|info| {
            let template = (self.form)(info)?;
            Some(((rank(template), info.key()), info, template.capture(uri)?))
        });
        matching
            .min_by_key(|(rank, ..)| *rank)
            .map(|(_, info, variables)| (info.clone(), variables))
    }
}
