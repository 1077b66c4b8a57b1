//! Reads the `Accept` header.

use http::{HeaderMap, header};

/// Which of the two kinds of response a client takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Accepts {
    pub json: bool,
    pub events: bool,
}

/// What the ranges of `Accept` say of one type. The most specific decides.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Preference {
    specificity: usize,
    is_wanted: bool,
}

impl Accepts {
    pub(crate) fn of(headers: &HeaderMap) -> Accepts {
        // What the specification has clients send.
        if headers
            .get(header::ACCEPT)
            .is_some_and(|value| value == "application/json, text/event-stream")
        {
            return Accepts { json: true, events: true };
        }
        let values = headers.get_all(header::ACCEPT);
        let mut ranges = values
            .iter()
            .flat_map(|value| value.to_str().unwrap_or_default().split(','))
            .filter(|range| !range.trim().is_empty())
            .peekable();
        if ranges.peek().is_none() {
            return Accepts { json: true, events: true };
        }
        let mut json = Preference::default();
        let mut events = Preference::default();
        for range in ranges {
            let mut parts = range.split(';').map(str::trim);
            let media = parts.next().unwrap_or_default();
            let is_wanted = !parts.any(|part| {
                part.strip_prefix(['q', 'Q']).and_then(|rest| rest.strip_prefix('=')?.parse().ok())
                    == Some(0.0)
            });
            for (preference, ranges) in [
                (&mut json, ["*/*", "application/*", "application/json"]),
                (&mut events, ["*/*", "text/*", "text/event-stream"]),
            ] {
                if let Some(rank) =
                    ranges.iter().position(|known| known.eq_ignore_ascii_case(media))
                {
                    *preference = Preference { specificity: rank + 1, is_wanted }.max(*preference);
                }
            }
        }
        Accepts { json: json.is_wanted, events: events.is_wanted }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_range_decides_in_any_order() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..1000 {
            let mut ranges = vec!["image/png".to_owned()];
            let mut json = false;
            let mut events = false;
            for media in ["*/*", "application/*", "text/*", "Application/JSON", "text/event-stream"]
            {
                let Some(wanted) = rng.choice([None, Some(true), Some(false)]).flatten() else {
                    continue;
                };
                let weights: &[&str] = if wanted {
                    &["", ";q=0.5", "; charset=utf-8"]
                } else {
                    &[";q=0", "; Q=0.000"]
                };
                ranges.push(format!("{media}{}", weights[rng.usize(..weights.len())]));
                json = if media.starts_with("text") { json } else { wanted };
                events = if media.contains("pplication") { events } else { wanted };
            }
            rng.shuffle(&mut ranges);
            let headers =
                HeaderMap::from_iter([(header::ACCEPT, ranges.join(", ").parse().unwrap())]);
            assert_eq!(Accepts::of(&headers), Accepts { json, events }, "{ranges:?}");
        }
    }
}
