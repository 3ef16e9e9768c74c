//! A load balancer on loopback that sends each request to the next replica, on a new connection.

use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::Server;
use crate::support::connections;

pub struct RoundRobin {
    pub url: String,
    _task: AbortOnDropHandle<()>,
}

impl RoundRobin {
    pub async fn over(server: &Server<'_>) -> Self {
        let replicas = Arc::new(server.balancer().await);
        assert!(replicas.urls.len() > 1);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let replicas = replicas.clone();
                let service =
                    hyper::service::service_fn(move |request| pass(replicas.pick().to_owned(), request));
                stream.set_nodelay(true).unwrap();
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Self { url, _task: AbortOnDropHandle::new(task) }
    }
}

async fn pass(url: String, request: http::Request<Incoming>) -> anyhow::Result<http::Response<Incoming>> {
    let (mut head, body) = request.into_parts();
    head.uri = url.parse()?;
    head.headers.remove("transfer-encoding");
    Ok(connections()
        .request(http::Request::from_parts(head, Full::new(body.collect().await?.to_bytes())))
        .await?)
}
