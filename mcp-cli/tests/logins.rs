//! `mcpfn login`, and the programs that share what it saves.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};

use mcpfn::{Value, json};

/// A server that is its own issuer, with no registration. Only the newest token is good.
struct World {
    origin: String,
    /// The body of each request for a token, or to revoke one.
    forms: Arc<Mutex<Vec<String>>>,
    home: tempfile::TempDir,
}

fn answer(mut socket: TcpStream, origin: &str, forms: &Mutex<Vec<String>>) {
    let mut reader = BufReader::new(&socket);
    let head = Vec::from_iter(
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
    );
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or("0");
    let mut body = String::new();
    reader.take(header("content-length: ").parse().unwrap()).read_to_string(&mut body).unwrap();
    let newest = forms.lock().unwrap().len().to_string();
    let (status, reply) = match head[0].split(' ').nth(1).unwrap() {
        "/.well-known/oauth-authorization-server" => (
            200,
            json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "revocation_endpoint": format!("{origin}/token"),
                "code_challenge_methods_supported": ["S256"],
            }),
        ),
        "/token" => {
            // Long enough for a second program to send the same refresh token.
            std::thread::sleep(std::time::Duration::from_millis(300));
            let mut forms = forms.lock().unwrap();
            forms.push(body);
            (200, json!({"access_token": forms.len().to_string(), "refresh_token": "again"}))
        }
        "/mcp" if newest == "0" || header("authorization: Bearer ") != newest => (401, json!({})),
        "/mcp" => {
            let tools = json!([{"name": "t", "inputSchema": {"type": "object"}}]);
            let result = json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "tools": tools});
            (
                200,
                json!({"jsonrpc": "2.0", "id": body.parse::<Value>().unwrap()["id"], "result": result}),
            )
        }
        _ => (404, json!({})),
    };
    let _ = write!(socket, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{reply}");
}

impl World {
    fn start() -> World {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let world = World {
            origin: origin.clone(),
            forms: Arc::default(),
            home: tempfile::tempdir().unwrap(),
        };
        let forms = world.forms.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (origin, forms) = (origin.clone(), forms.clone());
                std::thread::spawn(move || answer(socket, &origin, &forms));
            }
        });
        world
    }

    /// With no path, it finds no browser to open.
    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpfn"));
        command.args(words).env_clear().env("HOME", self.home.path()).env("PATH", self.home.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn check(&self, file: &Path) -> Output {
        self.command(&["proxy", file.to_str().unwrap(), "--check"]).output().unwrap()
    }
}

fn said(output: Output) -> String {
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_login_serves_commands_and_the_gateway_is_refreshed_once_and_is_revoked() {
    let world = World::start();
    let url = format!("{}/mcp", world.origin);
    let refusal = said(world.command(&["list", &url]).output().unwrap());
    assert!(refusal.contains("`--client-id`") && !refusal.contains("OAuth::"), "{refusal}");
    let file = world.home.path().join("servers.json");
    let entry = json!({"url": url, "oauth": {"clientId": "app"}});
    std::fs::write(&file, json!({"mcpServers": {"up": entry}}).to_string()).unwrap();
    let advice = said(world.check(&file));
    assert!(advice.contains(&format!("Run `mcpfn login {url} --client-id app`")), "{advice}");

    let with_id = |verb| world.command(&[verb, &url, "--client-id", "app"]).spawn().unwrap();
    let mut login = with_id("login");
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map_while(Result::ok);
    let page = lines.find(|line| line.starts_with("http")).unwrap();
    let after = |start| page.split_once(start).unwrap().1.split(['&', '%']).next().unwrap();
    let mut browser = TcpStream::connect(format!("127.0.0.1:{}", after("127.0.0.1%3A"))).unwrap();
    write!(browser, "GET /callback?code=c&state={} HTTP/1.1\r\n\r\n", after("state=")).unwrap();
    assert!(login.wait().unwrap().success());
    assert!(said(world.check(&file)).contains("up_t"));

    world.forms.lock().unwrap().push("the token expires".to_owned());
    for list in [with_id("list"), with_id("list")] {
        let output = list.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", said(output));
    }
    assert!(said(with_id("logout").wait_with_output().unwrap()).contains("Logged out."));
    let forms = world.forms.lock().unwrap().clone();
    assert_eq!(forms.iter().filter(|form| form.contains("grant_type=refresh_token")).count(), 1);
    assert_eq!(forms.last().unwrap(), "token=again&client_id=app");
    assert!(!world.check(&file).status.success());
}
