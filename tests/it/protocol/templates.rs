//! URI templates.

use mcpfn::RelativePath;
use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on};

mod items {
    use super::*;

    #[resource("note://{t}")]
    fn note(t: &str) -> String {
        format!("note {t}")
    }

    #[resource("note://today")]
    fn today() -> &'static str {
        "exact"
    }

    #[resource("note://{t}.md")]
    fn markdown(t: &str) -> String {
        format!("markdown {t}")
    }

    #[resource("menu://café/{dish}")]
    fn menu(dish: &str) -> &str {
        dish
    }

    #[resource("doc://{+p}")]
    fn doc(p: &str) -> &str {
        p
    }

    #[resource("file:///{p}")]
    fn file(p: RelativePath) -> String {
        p.to_string()
    }

    #[resource("log://app{?from,to}")]
    fn log(from: Option<u32>, #[arg(default = 99)] to: u32) -> String {
        format!("{from:?} {to}")
    }

    #[resource("tangle://{+a}/{+b}/{+c}/{+d}/{+e}/end")]
    fn tangle(_a: &str, _b: &str, _c: &str, _d: &str, _e: &str) -> &'static str {
        "matched"
    }
}

#[test]
fn uris_are_matched_then_decoded_once() {
    let not_found = Err("Resource not found");
    let invalid = Err("Invalid arguments");
    // A matcher that backtracks would not finish this one.
    let tangle = format!("tangle://end/{}", "a/".repeat(4000));
    block_on(async {
        let client = Client::connect(&server!(items).build().unwrap()).await;
        for (uri, expected) in [
            ("note://a%20b", Ok("note a b")),
            ("note://a+b", Ok("note a+b")),
            ("note://a%252Fb", Ok("note a%2Fb")),
            ("note://a%2Fb", Ok("note a/b")),
            ("note://7", Ok("note 7")),
            ("note://a/b", not_found),
            ("note://%FF", not_found),
            ("note://today", Ok("exact")),
            ("note://a.b.md", Ok("markdown a.b")),
            ("menu://café/crêpe", Ok("crêpe")),
            ("menu://caf%C3%A9/cr%C3%AApe", Ok("crêpe")),
            ("doc://a/b.md", Ok("a/b.md")),
            ("doc://C#/faq?.md", Ok("C#/faq?.md")),
            ("file:///src/main.rs", Ok("src/main.rs")),
            ("file:///src%2Fmain.rs", Ok("src/main.rs")),
            ("file:///a/../../etc/passwd", invalid),
            ("file:///%2e%2e%2Fsecret", invalid),
            ("file:////etc/passwd", invalid),
            ("file:///..%5Csecret", invalid),
            ("log://app", Ok("None 99")),
            ("log://app?to=2&from=1", Ok("Some(1) 2")),
            ("log://app?from=", Ok("None 99")),
            ("log://app?since=1", invalid),
            ("log://app?from=soon", invalid),
            ("log://app?form=1", invalid),
            (&tangle, not_found),
        ] {
            match (client.read(uri).await, expected) {
                (Ok(reply), Ok(text)) => assert_eq!(reply.text(), text, "{uri}"),
                (Err(failure), Err(start)) => assert!(
                    failure.code == -32602 && failure.message.starts_with(start),
                    "{uri}: {failure}"
                ),
                (outcome, _) => panic!("{uri}: {outcome:?}"),
            }
        }
    });
}

#[test]
fn a_uri_is_listed_in_ascii() {
    let server = server!(items).build().unwrap();
    assert_eq!(
        crate::support::definition(&server, "menu")["uriTemplate"],
        "menu://caf%C3%A9/{dish}"
    );
    assert!(server.remove(mcpfn::Kind::Resource, "menu://café/{dish}"));
}

#[test]
fn an_added_resource_is_read_and_removed_by_the_uri_that_it_was_given() {
    block_on(async {
        let server = server!(items).build().unwrap();
        let client = Client::connect(&server).await;
        for uri in ["odd://é", "odd://\u{7f}", "odd://é\u{7f}"] {
            let item = mcpfn::Item::resource(uri, |_, _: mcpfn::Value| async { Ok("here") });
            server.add(item).unwrap();
            assert_eq!(client.read(uri).await.unwrap().text(), "here");
            assert!(server.remove(mcpfn::Kind::Resource, uri), "{uri:?}");
        }
    });
}
