//! Measures a call with a token of the server's own login, after logging in at a stand-in for GitHub.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use anyhow::{Context, Result};
use serde_json::json;

use crate::call::{Call, Revision};
use crate::http::Client;
use crate::issuer::answer;
use crate::measure::{cpu_per_call, http_cpu};
use crate::server::{Cores, directory, program};

const BACK: &str = "http://127.0.0.1/back";
/// These two are the example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// The same call of the same program, without authorization and then with it.
pub fn against_none() -> Result<[f64; 2]> {
    let open = http_cpu(program("mcpfn", "typical-oauth")?, Revision::Stateless, Call::add("add"))?;
    let provider = TcpListener::bind("127.0.0.1:0")?;
    let mut command = program("mcpfn", "typical-oauth")?;
    command.env("GITHUB", format!("http://{}", provider.local_addr()?));
    command.env("MCPFN_SQLITE_PATH", directory("BENCH_TARGET")?.join("login.sqlite"));
    std::thread::spawn(move || {
        let document = |request: &str| match request {
            _ if request.contains("/access_token") => json!({"access_token": "token"}),
            _ if request.contains("/user ") => json!({"id": 1, "login": "ada"}),
            _ => json!([]),
        };
        provider
            .incoming()
            .flatten()
            .for_each(|socket| drop(answer(&socket, |line| document(line).to_string())));
    });
    let mut client = Client::start(command, Cores::One)?;
    client.authorize(&log_in(client.address)?);
    Ok([open, cpu_per_call(client, Revision::Stateless, Call::add("add"))?])
}

fn log_in(address: SocketAddr) -> Result<String> {
    let mut cookies = String::new();
    // A request with no body is a GET. This gives the whole response.
    let mut send = |path: &str, body: &str| -> Result<String> {
        let method = if body.is_empty() { "GET" } else { "POST" };
        let kind = if body.starts_with('{') { "json" } else { "x-www-form-urlencoded" };
        let (mut socket, mut response) = (TcpStream::connect(address)?, String::new());
        let head = format!(
            "{method} /mcp/oauth/{path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\nCookie: {cookies}"
        );
        write!(
            socket,
            "{head}\r\nContent-Type: application/{kind}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )?;
        socket.read_to_string(&mut response)?;
        let set = response
            .lines()
            .filter_map(|line| line.strip_prefix("set-cookie: ")?.split_inclusive(';').next());
        cookies = set.chain([&*cookies]).collect();
        Ok(response)
    };
    let id = after(
        r#""client_id":""#,
        send("register", &json!({"redirect_uris": [BACK]}).to_string())?,
    )?;
    let client = format!("client_id={id}&redirect_uri={BACK}");
    let page = send(
        &format!(
            "authorize?response_type=code&{client}&code_challenge={CHALLENGE}&code_challenge_method=S256"
        ),
        "",
    )?;
    let action = after(r#"action=""#, page.clone())?;
    let consent = format!("request={}&decision=allow", after(r#"name="request" value=""#, page)?);
    let state = after("state=", send(action.rsplit('/').next().unwrap_or_default(), &consent)?)?;
    let code = after("code=", send(&format!("callback?code=any&state={state}"), "")?)?;
    let grant =
        format!("grant_type=authorization_code&{client}&code={code}&code_verifier={VERIFIER}");
    after(r#""access_token":""#, send("token", &grant)?)
}

fn after(start: &str, response: String) -> Result<String> {
    let rest = response.split_once(start).with_context(|| format!("no {start} in {response}"))?.1;
    Ok(rest.split(['"', '&', '\r']).next().unwrap_or_default().to_owned())
}
