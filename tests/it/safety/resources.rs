//! A caller learns nothing of a resource that they cannot read.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on};
use mcpfn::{Builder, Inject, Listed, Revision, Server};

use crate::support::web::{Response, serve_to_named_callers};
use crate::support::*;

mod mail {
    use super::*;

    /// Who may read whose inbox.
    #[derive(Default)]
    pub struct Readers(pub Mutex<BTreeSet<(String, String)>>);

    #[resource("inbox://{user}")]
    fn inbox(caller: Caller, readers: State<Readers>, user: String) -> Option<&'static str> {
        let pair = (caller.subject().to_owned(), user);
        readers.0.lock().unwrap().contains(&pair).then_some("Hello.")
    }

    #[resource("mail://end")]
    fn end() -> &'static str {
        "The end."
    }

    /// Changes who may read the inbox of `a`, and says that it has changed.
    #[tool]
    fn deliver(ctx: Ctx, all: State<Readers>, readers: Vec<String>) {
        *all.0.lock().unwrap() =
            readers.into_iter().map(|reader| (reader, "a".to_owned())).collect();
        ctx.notifier().resource_updated("inbox://a");
        ctx.notifier().resource_updated("mail://end");
    }

    pub fn server() -> Builder {
        server!(self).state(Readers(Mutex::new([("a".to_owned(), "a".to_owned())].into())))
    }
}

const URIS: [&str; 2] = ["inbox://a", "mail://end"];
/// The readers at each delivery, and whether `a` and `b` hear of it.
const DELIVERIES: [(&[&str], [bool; 2]); 5] = [
    (&[], [true, false]),
    (&["a"], [true, false]),
    (&["a", "b"], [true, true]),
    (&["a"], [true, true]),
    (&["a"], [true, false]),
];

#[test]
fn over_a_connection_a_subscriber_hears_of_what_they_can_read_and_once_of_its_going() {
    let server = mail::server().build().unwrap();
    block_on(async {
        let b = Client::builder(&server).revision(Revision::V2025_11_25).caller(Caller::new("b"));
        let b = b.connect().await;
        for uri in URIS {
            b.subscribe(uri).await.unwrap();
        }
        let next = async || b.notification("notifications/resources/updated").await.unwrap();
        for (readers, [_, hears]) in DELIVERIES {
            b.call("deliver", json!({"readers": readers})).await.unwrap();
            for uri in &URIS[usize::from(!hears)..] {
                assert_eq!(next().await["uri"], *uri, "{readers:?}");
            }
        }
    });
}

/// Whether the inbox came before the end.
fn has_heard(stream: &mut Response) -> bool {
    let uris = std::iter::repeat_with(|| stream.event()["params"]["uri"].take());
    uris.take_while(|uri| uri != URIS[1]).filter(|uri| uri == URIS[0]).count() > 0
}

#[test]
fn the_same_holds_for_each_kind_of_stream_over_http_and_costs_no_allowance() {
    let web = serve_to_named_callers(mail::server().rate_limit(5, Duration::from_secs(3600)));
    let mut streams = ["a", "b"].map(|name| {
        let web = web.bearer(name);
        let session = web.session("2025-11-25");
        let (sse, posts) = web.sse("/sse");
        for uri in URIS {
            let subscribe = request(1, "resources/subscribe", json!({"uri": uri}));
            assert_eq!(session.post(&subscribe).json()["result"], json!({}));
            posts.post(&subscribe);
        }
        let filter = json!({"notifications": {"resourceSubscriptions": URIS}});
        let mut streams =
            [session.get(), sse, web.post_stateless(request(1, "subscriptions/listen", filter))];
        for acknowledging in [1, 1, 2] {
            streams[acknowledging].event();
        }
        streams
    });
    for (readers, heard) in DELIVERIES {
        web.bearer("postman").post(&tool_call(1, "deliver", json!({"readers": readers})));
        for (streams, hears) in streams.iter_mut().zip(heard) {
            assert_eq!(streams.each_mut().map(has_heard), [hears; 3], "{readers:?}");
        }
    }
}

mod files {
    use super::*;

    #[resource("files://{+path}", list = all)]
    fn any(path: &str) -> String {
        format!("open {path}")
    }

    fn all() -> Vec<Listed> {
        ["files://notes", "files://secret"].map(|uri| Listed::new(uri, "file")).into()
    }

    #[resource("files://secret", scopes = ["admin"])]
    fn secret() -> &'static str {
        "guarded"
    }

    #[resource("files://a%2Bb", scopes = ["admin"])]
    fn escaped() -> &'static str {
        "guarded"
    }

    #[resource("files://admin/{+path}", scopes = ["admin"])]
    fn admin(_path: &str) -> &'static str {
        "guarded"
    }

    #[resource("note://{name}")]
    fn note(name: &str) -> String {
        format!("open {name}")
    }
}

const GUARDED: [&str; 8] = [
    "files://secret",
    "files://%73ecret",
    "files://a+b",
    "files://a%2bb",
    "files://admin/x",
    "files://admin%2Fx",
    "files://%61dmin/x%2541",
    "files://admin%2fx%3F%2541",
];

/// The text, or else the error's message.
fn read_as_guest(server: &Server, uri: &str) -> String {
    block_on(async {
        let client = Client::builder(server).caller(Caller::new("guest")).connect().await;
        client.read(uri).await.map_or_else(|failure| failure.message, |reply| reply.text())
    })
}

#[test]
fn escapes_do_not_get_past_the_scopes_of_a_resource() {
    let server = server!(files).build().unwrap();
    for uri in GUARDED {
        assert_has(read_as_guest(&server, uri), "needs the scopes `admin`");
    }
    assert_eq!(read_as_guest(&server, "files://%6eotes%2F%2573"), "open notes/%73");
}

#[test]
fn a_template_neither_serves_nor_lists_what_is_filtered_out_or_hidden() {
    let filtered = || server!(files).filter(|item| item.scopes().is_empty());
    let mounted = Builder::new("outer", "1").mount("in", filtered().build().unwrap());
    for builder in [filtered(), mounted, server!(files).hide_forbidden()] {
        let server = builder.build().unwrap();
        for uri in GUARDED {
            assert_has(read_as_guest(&server, uri), "Resource not found");
        }
        assert_eq!(read_as_guest(&server, "files://notes"), "open notes");
        block_on(async {
            let guest = Client::builder(&server).caller(Caller::new("guest")).connect().await;
            let listed = guest.resources().await.unwrap();
            assert_eq!(
                listed.iter().map(|listed| &listed["uri"]).collect::<Vec<_>>(),
                ["files://notes"]
            );
        });
    }
    let narrow =
        server!(files).filter(|item| item.uri() != Some("files://{+path}")).build().unwrap();
    assert_has(read_as_guest(&narrow, "files://admin/x"), "needs the scopes");
}

#[test]
fn one_segment_cannot_lead_out_of_a_folder() {
    let server = server!(files).build().unwrap();
    for name in ["..", "..%2F..%2Fetc", "a%5C..%5C..%5Cb", "%2Fetc%2Fpasswd"] {
        assert_has(read_as_guest(&server, &format!("note://{name}")), "Resource not found");
    }
    assert_eq!(read_as_guest(&server, "note://a..b%2Fc"), "open a..b/c");
}

#[test]
fn an_injected_check_guards_lists_and_completions_too() {
    struct Admin;
    impl Inject for Admin {
        async fn inject(ctx: &Ctx) -> Result<Admin> {
            let is_admin = ctx.caller().is_some_and(|caller| caller.subject() == "admin");
            is_admin.then_some(Admin).ok_or(Error::msg("Only for admins."))
        }
    }
    #[resource("hr://{id}", list = everyone)]
    fn person(_: Admin, #[arg(complete = ids)] id: String) -> String {
        id
    }
    fn everyone() -> Vec<Listed> {
        vec![Listed::new("hr://ann", "ann")]
    }
    fn ids() -> Vec<&'static str> {
        vec!["ann"]
    }
    let server = server!(person).build().unwrap();
    block_on(async {
        let connect = |name| Client::builder(&server).caller(Caller::new(name)).connect();
        let (admin, guest) = (connect("admin").await, connect("guest").await);
        assert_eq!(names_in(&admin.resources().await.unwrap()), "ann");
        assert_eq!(admin.complete("hr://{id}", "id", "").await.unwrap(), ["ann"]);
        assert_eq!(names_in(&guest.resources().await.unwrap()), "");
        assert_has(guest.complete("hr://{id}", "id", "").await.unwrap_err(), "Only for admins.");
    });
}
