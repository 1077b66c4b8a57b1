//! Sends a person to log in, and hears where their browser comes back to.

use std::io;
use std::time::Duration;

use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::exchange::Authorization;
use super::settings::Browser;
use crate::error::{BoxError, Error, Result};

const LARGEST_HEAD: usize = 64 << 10;
/// Browsers open connections ahead of time, and may never use them.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_CONNECTIONS: usize = 64;

pub(super) struct Callback {
    pub uri: String,
    /// `None` if the URI is not on loopback.
    listener: Option<TcpListener>,
}

impl Callback {
    /// Listens at `chosen`. With none, it listens where it did `before` if it can, so that the
    /// client's registration still holds, or else on any port.
    pub(super) async fn open(chosen: Option<&str>, before: Option<&str>) -> Result<Callback> {
        let failed = |error| {
            Error::unauthorized(format!(
                "Logging in needs to listen for the browser, and cannot: {error}."
            ))
        };
        if let Some(uri) = chosen {
            return Callback::at(uri).await.map_err(failed);
        }
        if let Some(uri) = before
            && let Ok(callback @ Callback { listener: Some(_), .. }) = Callback::at(uri).await
        {
            return Ok(callback);
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Callback { uri: format!("http://{address}/callback"), listener: Some(listener) })
    }

    async fn at(uri: &str) -> io::Result<Callback> {
        let url = Url::parse(uri).map_err(io::Error::other)?;
        let listener = match url.scheme() == "http" && mcpfn_web::http::is_loopback(&url) {
            true => Some(TcpListener::bind(&*url.socket_addrs(|| None)?).await?),
            false => None,
        };
        Ok(Callback { uri: uri.to_owned(), listener })
    }

    /// The URL that the person is sent back to.
    pub(super) async fn visit(
        self,
        authorization: &Authorization,
        browser: Option<&Browser>,
    ) -> Result<Url> {
        let url = authorization.url.clone();
        let mut showing = match browser {
            Some(browser) => browser(url),
            None => Box::pin(open_system_browser(url)),
        };
        let mut returning = Box::pin(self.wait(&authorization.state));
        // A step of the user's may itself wait for our page, so both run at once.
        let shown = tokio::select! {
            shown = &mut showing => shown,
            returned = &mut returning, if self.listener.is_some() => return returned,
        };
        match shown
            .map_err(|error| Error::unauthorized(format!("The browser step failed: {error}")))?
        {
            Some(returned) => Url::parse(returned.trim())
                .map_err(|_| Error::unauthorized("The browser step gave what is not a URL.")),
            None => returning.await,
        }
    }

    async fn wait(&self, state: &str) -> Result<Url> {
        let why = "`OAuth::redirect_uri` is not on loopback, so `OAuth::browser` must give the URL that the person came back to.";
        let listener = self.listener.as_ref().ok_or_else(|| Error::invalid_input(why))?;
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => {
                    let (socket, _) = accepted.map_err(|error| Error::unauthorized(format!("Listening for the browser failed: {error}.")))?;
                    connections.spawn(timeout(HEAD_TIMEOUT, answer(socket, state.to_owned())));
                }
                Some(answered) = connections.join_next() => {
                    if let Ok(Ok(Some(returned))) = answered {
                        return Ok(returned);
                    }
                }
            }
        }
    }
}

async fn open_system_browser(url: String) -> Result<Option<String>, BoxError> {
    eprintln!("Log in at this address, if your browser does not open it:\n{url}");
    let _ = open::that_detached(url);
    Ok(None)
}

/// Gives the URL that was asked for, if it belongs to this login. Any page can make a browser ask
/// for another, which must not end the login.
async fn answer(mut socket: TcpStream, state: String) -> Option<Url> {
    let mut head = Vec::new();
    let path = loop {
        if head.len() > LARGEST_HEAD || socket.read_buf(&mut head).await.ok()? == 0 {
            return None;
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head).ok()?.is_complete() {
            break request.path?.to_owned();
        }
    };
    let url = Url::parse(&format!("http://localhost{path}")).ok();
    let url =
        url.filter(|url| url.query_pairs().any(|(key, value)| key == "state" && value == state));
    let (status, text) = match url {
        Some(_) => ("200 OK", "You can close this page, and go back to the program."),
        None => ("404 Not Found", "This is not the login that the program is waiting for."),
    };
    let headers =
        "Content-Type: text/plain; charset=utf-8\r\nCache-Control: no-store\r\nConnection: close";
    let page =
        format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{text}", text.len());
    let _ = socket.write_all(page.as_bytes()).await;
    url
}
