//! Accepting connections and speaking HTTP on them.

mod idle;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::{HeaderValue, header};
use http_body_util::{BodyExt, Limited};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
pub use idle::ConnectionSlot;
use idle::IdleConnections;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::adapter::core::reply::Response;
use crate::adapter::core::{limits, reply};

const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub type Request = http::Request<hyper::body::Incoming>;

/// The body of a request from the operator or another adapter, unless it is too large or something else.
pub async fn json_body<T: DeserializeOwned>(request: Request, limit: usize) -> Option<T> {
    serde_json::from_slice(&Limited::new(request.into_body(), limit).collect().await.ok()?.to_bytes()).ok()
}

/// Runs `serve` as one of `tasks` for each connection, until the returned future is dropped.
pub async fn accept<F>(
    listener: TcpListener,
    tasks: &TaskTracker,
    serve: impl Fn(TcpStream, ConnectionSlot) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let (room, idle) = (Arc::new(Semaphore::new(limits::CONNECTIONS)), IdleConnections::default());
    loop {
        let (stream, source) = match listener.accept().await {
            Ok((stream, address)) => (stream, address.ip().to_canonical()),
            // Most likely there are no descriptors left.
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                idle.evict_one();
                sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        if room.available_permits() == 0 && !idle.evict_one() {
            continue;
        }
        let Ok(permit) = room.clone().acquire_owned().await else { return };
        _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, limits::STALLED_READER_MS);
        let slot = idle.join(source);
        let connection = Box::pin(serve(stream, slot.clone()));
        tasks.spawn(async move {
            slot.until_evicted(connection).await;
            drop(permit);
        });
    }
}

/// Serves one connection.
///
/// Closing an idle connection can lose a request that is just being sent, so a connection that is
/// too old, or open while `is_leaving`, is closed by a header on a response. Only `closed` ends idle ones,
/// and it gives a new one the time to bring its request.
pub async fn serve_connection<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    slot: &ConnectionSlot,
    is_leaving: impl Fn() -> bool,
    closed: &CancellationToken,
    handle: impl Fn(Request) -> F,
) where
    F: Future<Output = Response>,
{
    let opened = Instant::now();
    let service = service_fn(|mut request: Request| {
        request.extensions_mut().insert(slot.clone());
        Box::pin(handle(request)).map(|mut response| {
            if is_leaving() || opened.elapsed() > limits::CONNECTION_AGE {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(reply::holding(response, slot.idle_after()))
        })
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(limits::CONNECTION_IDLE)
        // Or a large response would be copied, and be counted as nobody's.
        .writev(true)
        .max_buf_size(limits::HEADER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if closed.run_until_cancelled(connection.as_mut()).await.is_none()
        && Box::pin(timeout_at(opened + limits::NEW_CONNECTION, connection.as_mut())).await.is_err()
    {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;
    use std::net::Ipv4Addr;

    use http::StatusCode;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    /// What a client reads that sends its first request so long after its connection was told to close.
    async fn answer_after(pause: Duration) -> String {
        let ((mut client, stream), closed) = (tokio::io::duplex(1024), CancellationToken::new());
        let slot = IdleConnections::default().join(Ipv4Addr::LOCALHOST.into());
        closed.cancel();
        let ask = async {
            sleep(pause).await;
            _ = client.write_all(b"GET / HTTP/1.1\r\n\r\n").await;
            let mut answer = String::new();
            client.read_to_string(&mut answer).await.unwrap();
            answer
        };
        let handle = |_| ready(reply::empty(StatusCode::MISDIRECTED_REQUEST));
        tokio::join!(ask, serve_connection(stream, &slot, || true, &closed, handle)).0
    }

    #[tokio::test(start_paused = true)]
    async fn a_new_connection_may_bring_its_request_before_it_is_closed() {
        assert!(answer_after(limits::NEW_CONNECTION / 2).await.starts_with("HTTP/1.1 421"));
        assert_eq!(answer_after(limits::NEW_CONNECTION * 2).await, "");
    }
}
