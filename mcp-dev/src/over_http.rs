//! Talks to a build over HTTP, with the client's own headers, so that its authorization applies.

use std::net::SocketAddr;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use mcpfn_wire::event_reader::EventReader;
use tokio::net::TcpStream;

use crate::message::{LARGEST_MESSAGE, Message, Outbox, Reply};

pub(crate) async fn send(
    address: SocketAddr,
    mut request: Request<Bytes>,
) -> Option<Response<Incoming>> {
    let socket = TcpStream::connect(address).await.ok()?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await.ok()?;
    tokio::spawn(connection);
    request.headers_mut().remove(CONTENT_LENGTH);
    request.headers_mut().remove(TRANSFER_ENCODING);
    sender.send_request(request.map(Full::new)).await.ok()
}

pub(crate) async fn whole(response: Response<Incoming>) -> Option<Response<Bytes>> {
    let (mut head, body) = response.into_parts();
    head.headers.remove(TRANSFER_ENCODING);
    Some(Response::from_parts(
        head,
        Limited::new(body, LARGEST_MESSAGE).collect().await.ok()?.to_bytes(),
    ))
}

pub(crate) async fn exchange(
    address: SocketAddr,
    request: Request<Bytes>,
    replies: &Outbox,
) -> Option<()> {
    let mut response = send(address, request).await?;
    if response.status() != StatusCode::OK {
        return replies.send(Reply::Other(whole(response).await?)).await.ok();
    }
    replies.send(Reply::Opened(response.headers().clone())).await.ok()?;
    if !response.headers().get(CONTENT_TYPE)?.as_bytes().starts_with(b"text/event-stream") {
        return replies.send(Message::parse(whole(response).await?.body()).into()).await.ok();
    }
    let mut events = EventReader::new(LARGEST_MESSAGE);
    loop {
        events.feed(response.frame().await?.ok()?.data_ref()?).ok()?;
        for event in events.ready.drain(..).filter(|event| !event.data.is_empty()) {
            replies.send(Message::parse(&event.data).into()).await.ok()?;
        }
    }
}
