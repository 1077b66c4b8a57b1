//! `.skills(..)`.

use std::fs;
use std::path::Path;

use mcpfn::testing::{Client, block_on, each_revision};
use mcpfn::{Builder, Caller, Server, Skills, Value, json};
use tempfile::TempDir;

use crate::support::*;

fn write(folder: &Path, path: &str, bytes: impl AsRef<[u8]>) {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn skill_file(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\nDo it.\n")
}

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |path, bytes: &[u8]| write(folder.path(), path, bytes);
    write("README.md", b"In no skill.");
    write(
        "pdf/SKILL.md",
        format!("\u{feff}{}", skill_file("pdf").replace('\n', "\r\n")).as_bytes(),
    );
    write("pdf/.env", b"SECRET=1");
    write("pdf/assets/my {form}.png", &[0x89, 0, 1]);
    write("pdf/run.ts", b"abc");
    write("team/refunds/SKILL.md", skill_file("refunds").as_bytes());
    write("team/refunds/large/SKILL.md", skill_file("large").as_bytes());
    folder
}

fn served() -> Builder {
    Builder::new("skilled", "1").skills(Skills::from_dir(folder()).unwrap())
}

fn uris(entries: &Value) -> String {
    let uris = entries.as_array().unwrap().iter().map(|entry| entry["uri"].as_str().unwrap());
    uris.collect::<Vec<_>>().join(" ").replace("skill://", "")
}

async fn directory(client: &Client, uri: &str) -> Result<Value, i64> {
    client
        .request("resources/directory/read", json!({"uri": uri}))
        .await
        .map_err(|error| error.code)
}

async fn check_served(client: &Client) {
    let skills = Value::from(client.skills().await.unwrap());
    assert_eq!(uris(&skills), "pdf/SKILL.md team/refunds/SKILL.md team/refunds/large/SKILL.md");
    assert_eq!(skills[0]["frontmatter"], json!({"name": "pdf", "description": "About pdf."}));
    assert_eq!(
        uris(&skills[0]["resources"]),
        "pdf/SKILL.md pdf/assets/my%20%7Bform%7D.png pdf/run.ts"
    );
    assert_eq!(uris(&skills[1]["resources"]), "team/refunds/SKILL.md team/refunds/large/SKILL.md");
    let digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        skills[0]["resources"][2],
        json!({"uri": "skill://pdf/run.ts", "digest": digest, "size": 3})
    );
    let get = async |uri| client.request("skills/get", json!({"uri": uri})).await;
    assert_eq!(get("skill://pdf/SKILL.md").await.unwrap()["skill"], skills[0]);
    assert_eq!(get("skill://pdf/run.ts").await.unwrap_err().code, -32602);

    assert_eq!(client.read("skill://pdf/SKILL.md").await.unwrap().text(), skill_file("pdf"));
    let image = client.read("skill://pdf/assets/my%20%7Bform%7D.png").await.unwrap();
    assert_eq!(
        (&image.content()[0]["blob"], &image.content()[0]["mimeType"]),
        (&json!("iQAB"), &json!("image/png"))
    );
    let listed = directory(client, "skill://pdf/").await.unwrap()["resources"].take();
    assert_eq!(uris(&listed), "pdf/SKILL.md pdf/assets pdf/run.ts");
    assert_eq!(
        (&listed[1]["mimeType"], &listed[2]["mimeType"]),
        (&json!("inode/directory"), &json!("text/plain"))
    );
    for uri in ["skill://pdf/run.ts", "skill://pd", "skill://pdf/../team"] {
        assert_eq!(directory(client, uri).await, Err(-32602), "{uri}");
    }
}

#[test]
fn skills_are_served_on_every_revision_and_through_mounts() {
    let server = served().build().unwrap();
    each_revision(&server, async |client| check_served(&client).await);
    let outer = Builder::new("outer", "1").mount("in", server).build().unwrap();
    block_on(async { check_served(&Client::connect(&outer).await).await });
}

#[test]
fn lists_come_in_pages() {
    let server = served().limits(|limits| limits.page_size = 2).build().unwrap();
    block_on(async {
        let client = Client::connect(&server).await;
        assert_eq!(client.skills().await.unwrap().len(), 3);
        let cursor = directory(&client, "skill://pdf").await.unwrap()["nextCursor"].take();
        let rest = client
            .request("resources/directory/read", json!({"uri": "skill://pdf", "cursor": cursor}));
        assert_eq!(uris(&rest.await.unwrap()["resources"]), "pdf/run.ts");
    });
}

#[cfg(feature = "proxy")]
#[test]
fn a_gateway_passes_skills_on_and_the_client_checks_their_files() {
    let unlisting = served().on_list(async |_, _, _| Ok(Vec::new()));
    let gateway = |upstream| {
        Builder::new("gateway", "1").proxy("up", format!("{}/mcp", web::serve(upstream).origin))
    };
    let server = gateway(served()).build().unwrap();
    let url = format!("{}/mcp", web::serve(gateway(unlisting)).origin);
    block_on(async {
        check_served(&Client::connect(&server).await).await;
        let client = mcpfn::client::Client::connect(url).await.unwrap();
        assert_eq!(client.skills().await.unwrap().len(), 3);
        let mut skill = client.skill("skill://pdf/SKILL.md").await.unwrap();
        assert_eq!(
            client.read_skill_file(&skill, "assets/my {form}.png").await.unwrap(),
            [0x89, 0, 1]
        );
        assert_has(
            client.read_skill_file(&skill, "../README.md").await.unwrap_err(),
            "has no file",
        );
        skill["resources"][2]["digest"] = skill["resources"][0]["digest"].clone();
        assert_has(client.read_skill_file(&skill, "run.ts").await.unwrap_err(), "size and digest");
    });
}

#[test]
fn hiding_a_skill_hides_its_files() {
    let check = |builder: Builder| {
        let outer = Builder::new("outer", "1").mount("in", builder.build().unwrap());
        block_on(async {
            let client = Client::connect(&outer.build().unwrap()).await;
            let skills = Value::from(client.skills().await.unwrap());
            assert_eq!(uris(&skills), "team/refunds/SKILL.md");
            assert_eq!(uris(&skills[0]["resources"]), "team/refunds/SKILL.md");
            assert_eq!(uris(&client.resources().await.unwrap().into()), "team/refunds/SKILL.md");
            assert!(client.read("skill://pdf/run.ts").await.is_err());
            assert_eq!(directory(&client, "skill://pdf").await, Err(-32602));
        });
    };
    check(served().visible(|item, _| !["pdf", "large"].contains(&item.name())));
    #[cfg(feature = "proxy")]
    check(
        Builder::new("gateway", "1")
            .proxy(
                "up",
                format!(
                    "{}/mcp",
                    web::serve(served().on_list(async |_, _, _| Ok(Vec::new()))).origin
                ),
            )
            .visible(|item, _| !["pdf", "large"].contains(&item.name())),
    );
    check(served().filter(|item| !["pdf", "large"].contains(&item.name())));
}

#[test]
fn scopes_guard_every_way_in() {
    let skills = Skills::from_dir(folder()).unwrap().scopes(["staff"]);
    let server = Builder::new("skilled", "1").skills(skills).build().unwrap();
    block_on(async {
        let connect = |caller| Client::builder(&server).caller(caller).connect();
        check_served(&connect(Caller::new("al").with_scopes(["staff"])).await).await;
        let client = connect(Caller::new("bo")).await;
        assert_eq!(client.skills().await.unwrap(), [] as [Value; 0]);
        for (method, uri) in [
            ("skills/get", "skill://pdf/SKILL.md"),
            ("resources/read", "skill://pdf/run.ts"),
            ("resources/directory/read", "skill://pdf"),
        ] {
            assert_has(client.request(method, json!({"uri": uri})).await.unwrap_err(), "`staff`");
        }
    });
}

#[test]
fn a_fault_names_its_file() {
    let fault = |change: &dyn Fn(&Path)| {
        let folder = folder();
        change(folder.path());
        Skills::from_dir(folder).unwrap_err().to_string().replace('\\', "/")
    };
    for (text, why) in [
        (skill_file("other"), r#"the name "other" differs from that of its folder, "pdf""#),
        (skill_file("P--DF"), "the name \"P--DF\" must be lowercase"),
        ("# PDF".to_owned(), "it must start with a line of `---`"),
        ("---\nname: pdf\n---".to_owned(), "its front matter needs a `description`"),
        (
            "---\nname: pdf\ndescription: Use when: asked\n---".to_owned(),
            "its front matter is not valid YAML",
        ),
    ] {
        assert_has(
            fault(&|folder| write(folder, "pdf/SKILL.md", &text)),
            &format!("pdf/SKILL.md: {why}"),
        );
    }
    assert_has(
        fault(&|folder| write(folder, "new/skill.md", "")),
        "new/skill.md: it must be named",
    );
    assert_has(
        fault(&|folder| write(folder, "pdf/big", vec![0; 16 << 20])),
        "the limit is 16777216",
    );
    let crowd =
        |folder: &Path| (0..510).for_each(|number| write(folder, &format!("pdf/{number}"), ""));
    assert_has(fault(&crowd), "513 files");
    assert_has(Skills::from_dir(tempfile::tempdir().unwrap()).unwrap_err(), "there is no SKILL.md");
    #[cfg(unix)]
    for place in ["pdf/link", "link"] {
        let outside = folder();
        let link = |folder: &Path| {
            std::os::unix::fs::symlink(outside.path().join("pdf"), folder.join(place)).unwrap()
        };
        assert_has(fault(&link), "link: it is a link that leads out");
    }
}

#[test]
fn an_embedded_folder_is_the_same_as_one_that_is_read() {
    let manifest = |skills| {
        let server: Server = Builder::new("skilled", "1").skills(skills).build().unwrap();
        mcpfn::testing::manifest(&server)
    };
    let embedded = manifest(mcpfn::skills!("../examples/conformance/skills"));
    assert_eq!(
        embedded,
        manifest(Skills::from_dir("../examples/conformance/skills/release-notes").unwrap())
    );
    assert_has(embedded, r#""digest": "sha256:"#);
    let listed = process::example("conformance").arg("list").output().unwrap().stdout;
    assert_has(
        String::from_utf8(listed).unwrap(),
        "Skills\n  skill://release-notes/SKILL.md  [2 files]",
    );
}
