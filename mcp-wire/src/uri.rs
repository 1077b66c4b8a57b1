//! The form that a URI has after a client has passed it through a URL parser.
//!
//! The `url` crate would give it, but its Unicode tables would add much to every server's build.
//! They serve only hosts outside ASCII, which this leaves as they are.

use std::borrow::Cow;

use percent_encoding::{
    AsciiSet, CONTROLS, percent_decode_str, percent_encode_byte, utf8_percent_encode,
};

/// What one parser or another encodes, in one part of a URI or another.
const ENCODED: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'\'').add(b'<').add(b'>').add(b'`').add(b'^').add(b'|');

/// The schemes whose hosts and paths a parser knows, each with its default port.
const SPECIAL: [(&str, &str); 6] = [
    ("http", ":80"),
    ("https", ":443"),
    ("ws", ":80"),
    ("wss", ":443"),
    ("ftp", ":21"),
    ("file", ""),
];

/// Encodes all that any parser does, so that the forms of all parsers are one.
pub fn encoded(uri: &str) -> Cow<'_, str> {
    utf8_percent_encode(uri, ENCODED).into()
}

/// The bytes that `uri` stands for.
pub fn decoded(uri: &str) -> Vec<u8> {
    percent_decode_str(uri).collect()
}

/// `uri` with only the escapes that it needs, in capitals. Slashes stay escaped unless `with_slashes`.
pub fn plainest(uri: &str, with_slashes: bool) -> String {
    let mut pieces = uri.split('%');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let escape = piece.split_at_checked(2);
        match escape.and_then(|(digits, rest)| Some((hex::decode(digits).ok()?[0], rest))) {
            Some((byte, rest)) => {
                let is_needed = b"%?#".contains(&byte) || (byte == b'/' && !with_slashes);
                if byte.is_ascii_graphic() && !is_needed {
                    plain.push(byte.into());
                } else {
                    plain.push_str(percent_encode_byte(byte));
                }
                plain.push_str(rest);
            }
            None => plain.extend(["%25", piece]),
        }
    }
    plain
}

/// What a parser makes of `uri`, and then [`encoded`]. It leaves braces, for the sake of templates.
pub fn normalized(uri: &str) -> String {
    let (uri, ending) = uri.split_at(uri.find(['?', '#']).unwrap_or(uri.len()));
    let (scheme, rest) = uri.split_once(':').unwrap_or((uri, ""));
    let scheme = scheme.to_ascii_lowercase();
    let rest = match SPECIAL.iter().find(|(special, _)| *special == scheme) {
        Some(("file", _)) => file(&rest.replace('\\', "/")),
        Some((_, port)) => web(&rest.replace('\\', "/"), port),
        None => match rest.strip_prefix("//").map(split_host) {
            Some((host, path)) => format!("//{host}{}", without_dots(path)),
            None => without_dots(rest),
        },
    };
    encoded(&format!("{scheme}:{rest}{ending}")).into_owned()
}

fn split_host(text: &str) -> (&str, &str) {
    text.split_at(text.find('/').unwrap_or(text.len()))
}

fn web(rest: &str, default_port: &str) -> String {
    let (authority, path) = split_host(rest.trim_start_matches('/'));
    let (user, host) = authority.split_at(authority.rfind('@').unwrap_or_default());
    let host = host.strip_suffix(default_port).unwrap_or(host).to_ascii_lowercase();
    format!("//{user}{host}{}", from_root(path))
}

fn file(rest: &str) -> String {
    let (host, path) = rest.strip_prefix("//").map_or(("", rest), split_host);
    match host.to_ascii_lowercase().as_bytes() {
        b"localhost" => format!("//{}", from_root(path)),
        [b'a'..=b'z', b':'] => format!("///{host}{}", without_dots(path)),
        _ => format!("//{}{}", host.to_ascii_lowercase(), from_root(path)),
    }
}

fn from_root(path: &str) -> String {
    without_dots(&format!("/{}", path.strip_prefix('/').unwrap_or(path)))
}

/// Resolves `.` and `..` in a path that starts with a slash.
fn without_dots(path: &str) -> String {
    let Some(segments) = path.strip_prefix('/') else { return path.to_owned() };
    let mut kept = Vec::new();
    for segment in segments.split('/') {
        match segment {
            "." => {}
            ".." => {
                kept.pop();
            }
            _ => kept.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_url_parser() {
        let starts = [
            "TeamWiki://Summary",
            "x://",
            "x:/a",
            "URN:Isbn",
            "HTTPS://Example.COM",
            "https://h:443",
            "http://Al@H:8080",
            "ws:h",
            "file://Notes.txt",
            "file://localhost/a",
            "file:///a",
            "file:/a",
            "file://C:/a/b/c/d/e",
        ];
        let parts = ["/A", "/b.md", "/.", "/..", "/é", "/a\\b", "/<x>", "/'^|`\"", "/%2F"];
        let endings = ["", "/", "?Q='é'", "#/../<F>"];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let mut uri = random.choice(starts).unwrap().to_owned();
            uri.extend((0..random.usize(..4)).map(|_| parts[random.usize(..parts.len())]));
            uri += random.choice(endings).unwrap();
            let parsed = url::Url::parse(&uri).unwrap();
            assert_eq!(normalized(&uri), encoded(parsed.as_str()), "{uri}");
        }
    }
}
