//! The floor: what the transport alone costs. Every request gets the same reply, unparsed.

use std::io::{self, Read, Write};

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

const REPLY: &str = concat!(
    r#"{"jsonrpc":"2.0","id":0,"result":{"resultType":"complete","#,
    r#""content":[{"type":"text","text":"42"}],"isError":false}}"#,
    "\n"
);

fn main() -> io::Result<()> {
    let Some(address) = std::env::args().nth(2) else { return serve_pipe() };
    tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?
        .block_on(serve_http(&address))
}

fn serve_pipe() -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    let mut stdout = io::stdout().lock();
    let mut input = vec![0; 64 * 1024];
    let mut output = Vec::new();
    loop {
        let length = stdin.read(&mut input)?;
        if length == 0 {
            return Ok(());
        }
        output.clear();
        for _ in memchr::memchr_iter(b'\n', &input[..length]) {
            output.extend_from_slice(REPLY.as_bytes());
        }
        stdout.write_all(&output)?;
    }
}

async fn serve_http(address: &str) -> io::Result<()> {
    let listener = TcpListener::bind(address).await?;
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        tokio::spawn(
            http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(reply)),
        );
    }
}

async fn reply(request: Request<Incoming>) -> hyper::Result<Response<Full<Bytes>>> {
    request.into_body().collect().await?;
    let mut response = Response::new(Full::from(REPLY));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}
