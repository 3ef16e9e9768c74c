//! The connections to an HTTP server, kept open between requests.
//!
//! hyper-util's client, which serves any number of hosts, makes a call about 5% slower.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;

use super::dialer::Dialer;
use crate::adapter::core::limits::{REMOTE_CONNECTION_IDLE, UPSTREAM_CONNECTION_IDLE};
use crate::contract::Fault;

type Connection = SendRequest<Full<Bytes>>;

pub struct Connections {
    pub dialer: Dialer,
    /// With when each became idle, oldest first.
    idle: Arc<Mutex<VecDeque<(Instant, Connection)>>>,
}

impl Connections {
    pub fn new(dialer: Dialer) -> Self {
        Self { dialer, idle: Arc::default() }
    }

    pub async fn send(&self, mut request: Request<Full<Bytes>>) -> Result<Response<Incoming>, Fault> {
        loop {
            let (mut connection, is_new) = match self.take() {
                Some(connection) => (connection, false),
                None => (Box::pin(self.connect()).await?, true),
            };
            match connection.try_send_request(request).await {
                Ok(response) => {
                    self.put_back(connection);
                    return Ok(response);
                }
                // Only a request of which nothing was written comes back.
                Err(mut error) => {
                    request = error.take_message().filter(|_| !is_new).ok_or(Fault::Disconnected)?
                }
            }
        }
    }

    /// The health probe comes here too, so old connections are closed even with no calls.
    fn take(&self) -> Option<Connection> {
        self.close_old();
        self.idle.lock().pop_back().map(|(_, connection)| connection)
    }

    pub fn close_all(&self) {
        self.idle.lock().clear();
    }

    pub fn close_old(&self) {
        let (mut idle, now) = (self.idle.lock(), Instant::now());
        let longest = if self.dialer.is_remote { REMOTE_CONNECTION_IDLE } else { UPSTREAM_CONNECTION_IDLE };
        while idle.pop_front_if(|(since, _)| now - *since > longest).is_some() {}
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let (stream, forbidden) = self.dialer.connect().await?;
        let (connection, driver) = handshake(TokioIo::new(stream)).await.map_err(|_| Fault::Unreachable)?;
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = driver => {}
                () = forbidden => {}
            }
        });
        Ok(connection)
    }

    /// A connection is free once its response has been read to the end.
    fn put_back(&self, mut connection: Connection) {
        if connection.is_ready() {
            return self.idle.lock().push_back((Instant::now(), connection));
        }
        let idle = self.idle.clone();
        tokio::spawn(async move {
            if connection.ready().await.is_ok() {
                idle.lock().push_back((Instant::now(), connection));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};
    use tokio::task::yield_now;

    use super::*;

    /// One request, which `server` gives the stream for. Returns once its connection is idle.
    async fn exchange(pool: &Connections, server: impl Future<Output = TcpStream>) -> TcpStream {
        let answer = async {
            let mut stream = server.await;
            assert!(stream.read(&mut [0; 256]).await.unwrap() > 0);
            stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            stream
        };
        let (response, stream) = tokio::join!(pool.send(Request::default()), answer);
        assert_eq!(response.unwrap().status(), 204);
        while pool.idle.lock().is_empty() {
            yield_now().await;
        }
        stream
    }

    #[tokio::test]
    async fn a_connection_is_used_again_until_it_is_closed_or_old() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let pool = Connections::new(
            Dialer::local(&format!("http://{}", listener.local_addr().unwrap()).parse().unwrap()).unwrap(),
        );
        let accept = async || listener.accept().await.unwrap().0;
        let first = exchange(&pool, accept()).await;
        pool.idle.lock()[0].0 += 100 * UPSTREAM_CONNECTION_IDLE;
        drop(exchange(&pool, async { first }).await);

        while !pool.idle.lock()[0].1.is_closed() {
            yield_now().await;
        }
        let mut second = exchange(&pool, accept()).await;

        pool.idle.lock()[0].0 -= 2 * UPSTREAM_CONNECTION_IDLE;
        exchange(&pool, accept()).await;
        assert_eq!(second.read(&mut [0]).await.unwrap(), 0);
    }
}
