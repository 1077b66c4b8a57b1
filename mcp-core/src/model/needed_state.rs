//! Finds, before a server starts, the state that is needed and was never given.

use super::item::Item;
use super::settings::Settings;
use super::state::StateType;

/// One fault for each type that is missing. `others` are needed by something other than an item.
pub(super) fn faults(
    settings: &Settings,
    items: &[Item],
    others: &[(StateType, &'static str)],
) -> Vec<String> {
    let is_missing = |needed: &StateType| settings.state(*needed).is_none();
    let of_items = items.iter().flat_map(|item| {
        let missing = item.signature.states.iter().copied().filter(is_missing);
        missing.map(|needed| (needed, item.origin(&item.key)))
    });
    let others = others.iter().filter(|(needed, _)| is_missing(needed));
    let mut missing: Vec<(StateType, Vec<String>)> = Vec::new();
    for (needed, user) in of_items.chain(others.map(|(needed, user)| (*needed, user.to_string()))) {
        match missing.iter_mut().find(|(known, _)| known.id == needed.id) {
            Some((_, users)) => users.extend((users.last() != Some(&user)).then_some(user)),
            None => missing.push((needed, vec![user])),
        }
    }
    let given = settings.states.iter().filter(|slot| !slot.is_internal);
    let given: Vec<_> = given.map(|slot| format!("`{}`", slot.type_name)).collect();
    let given = if given.is_empty() { "nothing".to_owned() } else { given.join(", ") };
    let fault = |(needed, users): &(StateType, Vec<String>)| {
        let (name, first) = (needed.name, &users[0]);
        let who = match users.len() - 1 {
            0 => format!("{first} needs"),
            more => format!("{first} and {more} more need"),
        };
        format!("{who} `State<{name}>`; pass one to `.state(..)`, which was given {given}")
    };
    missing.iter().map(fault).collect()
}
