//! Ranks tools by BM25F: BM25 in which each field has its own weight and its own usual length.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::words::terms;
use crate::model::item_info::ItemInfo;

/// The textbook values: how soon repeats of a term stop counting, and how much length does.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;

const FIELDS: usize = 5;
/// The name, the title, the description, the arguments' names, and their descriptions.
const WEIGHTS: [f32; FIELDS] = [3.0, 2.0, 1.0, 0.5, 0.25];

/// The terms in each field of one tool.
type Fields = [Vec<Arc<str>>; FIELDS];

#[derive(Default)]
pub(super) struct Index {
    /// In the order of their names.
    pub tools: Vec<Arc<ItemInfo>>,
    fields: Vec<Arc<Fields>>,
    /// For each term, the tools that have it, each with what it adds to their score.
    postings: HashMap<Arc<str>, Vec<(usize, f32)>>,
    by_lowercase_name: HashMap<String, Vec<usize>>,
}

impl Index {
    /// Only the tools that are not in `earlier` are read.
    pub(super) fn new(tools: Vec<Arc<ItemInfo>>, earlier: &Index) -> Index {
        let known: HashMap<_, _> =
            earlier.tools.iter().map(Arc::as_ptr).zip(&earlier.fields).collect();
        let mut vocabulary = HashSet::from_iter(earlier.postings.keys().cloned());
        let fields_of = |tool: &Arc<ItemInfo>| match known.get(&Arc::as_ptr(tool)) {
            Some(fields) => Arc::clone(fields),
            None => Arc::new(read(&tool.definition(), &mut vocabulary)),
        };
        let fields: Vec<_> = tools.iter().map(fields_of).collect();
        let mut by_lowercase_name: HashMap<_, Vec<_>> = HashMap::new();
        for (number, tool) in tools.iter().enumerate() {
            by_lowercase_name.entry(tool.name().to_lowercase()).or_default().push(number);
            // Its own server's descriptions call it by the name that it has there.
            let own =
                tool.name().strip_prefix(&tool.tool_prefix()).filter(|own| *own != tool.name());
            if let Some(own) =
                own.filter(|own| own.contains(['_', '-']) || own.contains(char::is_uppercase))
            {
                by_lowercase_name.entry(own.to_lowercase()).or_default().push(number);
            }
        }
        Index { postings: postings(&fields), tools, fields, by_lowercase_name }
    }

    /// The tools that `query` names outright.
    pub(super) fn named_in(&self, query: &str) -> Vec<&Arc<ItemInfo>> {
        let bare = |word| {
            str::trim_matches(word, |letter: char| !letter.is_alphanumeric() && letter != '_')
        };
        // In a sentence, `list_issues` is a name, but `list` is only a word.
        let is_identifier = |word: &&str| {
            word.contains('_')
                || word.chars().skip(1).any(char::is_uppercase) && word.contains(char::is_lowercase)
        };
        let mut named = Vec::new();
        let words = query.split_whitespace().map(bare).filter(is_identifier);
        for name in [query.trim(), bare(query)].into_iter().chain(words) {
            let numbers = self.by_lowercase_name.get(&name.to_lowercase()).into_iter().flatten();
            let mut tools: Vec<_> = numbers.map(|&number| &self.tools[number]).collect();
            tools.sort_by_key(|tool| tool.name() != name);
            named.extend(tools);
        }
        named
    }

    /// The tools that have a term of `query`, best first. Only as many are sorted as are taken.
    pub(super) fn ranked(&self, query: &str) -> impl Iterator<Item = &Arc<ItemInfo>> + use<'_> {
        let mut wanted = terms(query);
        wanted.sort();
        wanted.dedup();
        let mut scores = vec![0.0_f32; self.tools.len()];
        for (number, score) in
            wanted.iter().filter_map(|term| self.postings.get(term.as_str())).flatten()
        {
            scores[*number] += score;
        }
        // The bits of positive floats are in the order of their values.
        let found = scores.iter().enumerate().filter(|(_, score)| **score > 0.0);
        let mut best: BinaryHeap<_> =
            found.map(|(number, score)| (score.to_bits(), Reverse(number))).collect();
        std::iter::from_fn(move || best.pop()).map(|(_, Reverse(number))| &self.tools[number])
    }
}

/// `vocabulary` lets the tools share one copy of each term.
fn read(definition: &Value, vocabulary: &mut HashSet<Arc<str>>) -> Fields {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let arguments = || definition["inputSchema"]["properties"].as_object().into_iter().flatten();
    let texts = [
        text(&definition["name"]),
        text(
            definition
                .get("title")
                .filter(|title| title.is_string())
                .unwrap_or(&definition["annotations"]["title"]),
        ),
        text(&definition["description"]),
        arguments().map(|(name, _)| format!("{name} ")).collect(),
        arguments().map(|(_, schema)| text(&schema["description"]) + " ").collect(),
    ];
    let mut shared = |term: String| {
        vocabulary.get(term.as_str()).cloned().unwrap_or_else(|| {
            let term = Arc::<str>::from(term);
            vocabulary.insert(term.clone());
            term
        })
    };
    texts.map(|text| terms(&text).into_iter().map(&mut shared).collect())
}

fn postings(tools: &[Arc<Fields>]) -> HashMap<Arc<str>, Vec<(usize, f32)>> {
    let usual_lengths: [f32; FIELDS] = std::array::from_fn(|field| {
        let lengths = || tools.iter().map(|tool| tool[field].len()).filter(|length| *length > 0);
        lengths().sum::<usize>() as f32 / lengths().count().max(1) as f32
    });
    let mut postings: HashMap<Arc<str>, Vec<(usize, f32)>> = HashMap::new();
    for (number, tool) in tools.iter().enumerate() {
        for (field, terms) in tool.iter().enumerate() {
            let relative_length = terms.len() as f32 / usual_lengths[field];
            let weight = WEIGHTS[field] / (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * relative_length);
            for term in terms {
                let holders = postings.entry(term.clone()).or_default();
                match holders.last_mut() {
                    Some((last, frequency)) if *last == number => *frequency += weight,
                    _ => holders.push((number, weight)),
                }
            }
        }
    }
    for holders in postings.values_mut() {
        let count = holders.len() as f32;
        let rarity = (1.0 + (tools.len() as f32 - count + 0.5) / (count + 0.5)).ln();
        for (_, frequency) in holders {
            *frequency = rarity * *frequency / (SATURATION + *frequency);
        }
    }
    postings
}
