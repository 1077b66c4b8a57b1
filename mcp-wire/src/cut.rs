//! Chooses where a text is cut.

use crate::{json, scan};

/// How far into nested JSON the places between items are looked for.
const DEEPEST: usize = 8;
const MAX_JSON_DEPTH: usize = 120;

/// Pieces of at most `size` bytes that make up `text`. `size` must hold any one character.
pub(crate) fn text(text: &str, size: usize) -> Vec<&str> {
    let mut places = Vec::new();
    match scan::whole(text, MAX_JSON_DEPTH) {
        Ok(value) if value.starts_with(['{', '[']) => {
            between_items(text, value, size, DEEPEST, &mut places);
        }
        _ => places.extend(text.match_indices('\n').map(|(at, _)| at + 1)),
    }
    // JSON that is laid out in lines is cut only at their ends.
    if text.trim().contains('\n') {
        places.retain(|&place| text[..place].ends_with('\n'));
    }
    let mut pieces = Vec::new();
    let mut start = 0;
    while text.len() - start > size {
        let within = &places[..places.partition_point(|&place| place <= start + size)];
        let next = places.get(within.len()).copied().unwrap_or(text.len());
        let end = match within.last() {
            // What must be cut anyway may as well start on a page that is mostly empty.
            Some(&place) if place > start && (next - place <= size || place - start > size / 2) => {
                place
            }
            _ => start + forced_end(&text[start..], size),
        };
        pieces.push(&text[start..end]);
        start = end;
    }
    pieces.push(&text[start..]);
    pieces
}

/// Notes the places after the items and members of `value`, in order, unless it fits on a page.
fn between_items(whole: &str, value: &str, size: usize, depth: usize, places: &mut Vec<usize>) {
    if value.len() <= size || depth == 0 {
        return;
    }
    let mut note = |child: &str| {
        between_items(whole, child, size, depth - 1, places);
        let end = json::offset(whole, child) + child.len();
        if let Some(rest) = whole[end..].strip_prefix(',') {
            places.push(whole.len() - rest.trim_start_matches(['\r', '\n']).len());
        }
    };
    if value.starts_with('[') {
        json::each_item(value, &mut note);
    } else {
        json::each_member(value, &mut |_, child| note(child));
    }
}

/// After a line or a word if there is one, and else after a character.
fn forced_end(text: &str, size: usize) -> usize {
    let end = (1..=size).rfind(|&end| text.is_char_boundary(end)).unwrap_or(text.len());
    let late_space = text[..end].rfind(' ').filter(|&at| at >= size / 2);
    text[..end].rfind('\n').or(late_space).map_or(end, |at| at + 1)
}

/// JSON lists of at most `size` bytes that have the items of `list` between them. `None` if it is
/// no list, or if one of its items is too large for that.
pub(crate) fn list(list: &str, size: usize) -> Option<Vec<String>> {
    let mut items = Vec::new();
    json::each_item(list, &mut |item| items.push(item))?;
    let mut lists: Vec<String> = Vec::new();
    for item in items {
        match lists.last_mut() {
            _ if item.len() + "[]".len() > size => return None,
            Some(open) if open.len() + item.len() + ",]".len() <= size => open.extend([",", item]),
            _ => lists.push(format!("[{item}")),
        }
    }
    lists.iter_mut().for_each(|open| open.push(']'));
    Some(lists).filter(|lists| !lists.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn any_text(random: &mut fastrand::Rng, longest: usize) -> String {
        let letters = ['a', 'a', ' ', '\n', '\r', 'é', '😀', '"', ',', '[', '\\'];
        (0..random.usize(..longest)).map(|_| random.choice(letters).unwrap()).collect()
    }

    #[test]
    fn pieces_fit_and_make_up_the_whole() {
        let mut random = fastrand::Rng::with_seed(22);
        for _ in 0..3000 {
            let rows: Vec<_> =
                (0..random.usize(..9)).map(|_| json!({"a": any_text(&mut random, 12)})).collect();
            let data = json!({"rows": rows, "note": any_text(&mut random, 40)});
            let size = random.usize(4..80);
            for text in [any_text(&mut random, 200), data.to_string(), format!("{data:#}\n")] {
                let pieces = super::text(&text, size);
                assert_eq!(pieces.concat(), text);
                assert!(pieces.iter().all(|piece| piece.len() <= size), "{pieces:?}");
                if text.split_inclusive('\n').all(|line| line.len() <= size) {
                    let (_, before_last) = pieces.split_last().unwrap();
                    assert!(before_last.iter().all(|piece| piece.ends_with('\n')), "{pieces:?}");
                }
            }
        }
    }

    #[test]
    fn lists_fit_and_have_every_item_in_order() {
        let mut random = fastrand::Rng::with_seed(23);
        for _ in 0..2000 {
            let items: Vec<_> =
                (0..random.usize(1..20)).map(|_| json!([any_text(&mut random, 9)])).collect();
            let size = random.usize(8..80);
            let Some(lists) = super::list(&json!(items).to_string(), size) else {
                assert!(items.iter().any(|item| json!([item]).to_string().len() > size));
                continue;
            };
            assert!(lists.iter().all(|list| list.len() <= size), "{lists:?}");
            let read =
                lists.iter().flat_map(|list| serde_json::from_str::<Vec<Value>>(list).unwrap());
            assert_eq!(read.collect::<Vec<_>>(), items);
        }
    }

    #[test]
    fn a_list_inside_an_object_is_cut_between_its_items() {
        let text = r#"{"n":3,"rows":[{"a":1,"b":2},{"a":3,"b":4},{"a":5,"b":6}]}"#;
        let expected = [r#"{"n":3,"rows":[{"a":1,"b":2},"#, r#"{"a":3,"b":4},{"a":5,"b":6}]}"#];
        assert_eq!(super::text(text, 38), expected);
    }
}
