//! Serves one page of metrics over HTTP.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

/// A client has this long for its whole exchange.
const CLIENT_DEADLINE: Duration = Duration::from_secs(10);
/// Past this many, the oldest connection is dropped, so stuck clients cannot use up descriptors.
const MAX_CLIENTS: usize = 256;
const TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The text that `/metrics` answers with.
#[derive(Clone, Default)]
pub struct MetricsPage(Arc<Mutex<String>>);

impl MetricsPage {
    pub fn replace(&self, text: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = text;
    }

    fn respond<Body>(&self, request: &Request<Body>) -> hyper::http::Result<Response<String>> {
        let response = Response::builder().header(CONTENT_TYPE, TEXT);
        match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/metrics") => {
                response.body(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone())
            }
            (_, "/metrics") => response
                .status(StatusCode::METHOD_NOT_ALLOWED)
                .header(ALLOW, "GET, HEAD")
                .body(String::new()),
            _ => response.status(StatusCode::NOT_FOUND).body("cltop serves /metrics\n".to_owned()),
        }
    }
}

/// Answers clients on a thread of its own until the process ends.
pub fn serve(listener: TcpListener, page: MetricsPage) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    std::thread::spawn(move || runtime.block_on(accept(listener, page)));
    Ok(())
}

async fn accept(listener: tokio::net::TcpListener, page: MetricsPage) -> Infallible {
    let mut clients: Vec<tokio::task::JoinHandle<_>> = Vec::new();
    loop {
        let accepted = listener.accept().await;
        clients.retain(|client| !client.is_finished());
        if clients.len() >= MAX_CLIENTS || (accepted.is_err() && !clients.is_empty()) {
            clients.remove(0).abort();
        }
        let Ok((stream, _)) = accepted else {
            // Most likely out of descriptors. Give the aborted client time to close.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let page = page.clone();
        let service = service_fn(move |request| std::future::ready(page.respond(&request)));
        let exchange =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        clients.push(tokio::spawn(tokio::time::timeout(CLIENT_DEADLINE, exchange)));
    }
}
