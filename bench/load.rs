//! A client that costs little, and counts a reply only if it has its own request's id and text.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures::future::join_all;
use memchr::memmem::{find, find_iter};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::support::{DEADLINE, Request};

/// Stands for a call's number, which always has as many digits.
const NUMBER: u64 = 1_000_000_000;
const MOST_CALLS: usize = 5_000_000;

/// A request as it goes on the wire.
pub fn written(request: &Request) -> Vec<u8> {
    let body = request.text.clone().unwrap_or_else(|| request.body.to_string());
    let headers =
        request.headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap()));
    let (method, headers) = (&request.method, String::from_iter(headers));
    format!(
        "{method} /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n{headers}\r\n{body}",
        body.len()
    )
    .into()
}

/// Calls of `echo` with a text of some size.
pub struct Load {
    address: String,
    request: Vec<u8>,
    text: String,
    calls: Cell<u64>,
}

impl Load {
    /// `call` makes the request with some arguments.
    pub fn new(address: &str, size: usize, call: impl Fn(Value) -> Request) -> Self {
        let text = format!("{NUMBER}{}", "x".repeat(size - 10));
        let request = call(json!({"text": text})).edit(|body| body["id"] = NUMBER.into());
        Self { address: address.into(), request: written(&request), text, calls: Cell::new(0) }
    }

    /// How long each call took, when each connection makes one after another for this long.
    pub async fn run(&self, connections: usize, time: Duration) -> Vec<Duration> {
        let end = Instant::now() + time;
        let all = join_all((0..connections).map(|_| self.call_until(end)));
        timeout(DEADLINE, all).await.expect("a call hangs").concat()
    }

    async fn call_until(&self, end: Instant) -> Vec<Duration> {
        let (mut request, mut reply, mut times) =
            (self.request.clone(), Vec::with_capacity(4096), Vec::new());
        let places = Vec::from_iter(find_iter(&request, &NUMBER.to_string()));
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        while times.len() < MOST_CALLS && Instant::now() < end {
            let number = (NUMBER + self.calls.replace(self.calls.get() + 1)).to_string();
            for at in &places {
                request[*at..*at + 10].copy_from_slice(number.as_bytes());
            }
            let start = Instant::now();
            stream.write_all(&request).await.unwrap();
            read_reply(&mut stream, &mut reply).await;
            times.push(start.elapsed());

            let text = find(&reply, format!("\"text\":\"{number}").as_bytes()).map(|at| &reply[at + 18..]);
            let is_own = find(&reply, format!("\"id\":{number}").as_bytes()).is_some()
                && text.is_some_and(|text| text.starts_with(&self.text.as_bytes()[10..]));
            assert!(
                is_own && reply.starts_with(b"HTTP/1.1 200"),
                "{:.1000}",
                String::from_utf8_lossy(&reply)
            );
        }
        times
    }
}

pub async fn read_reply(stream: &mut TcpStream, reply: &mut Vec<u8>) {
    reply.clear();
    loop {
        assert!(stream.read_buf(reply).await.unwrap() > 0, "the connection was closed");
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(reply).unwrap() else { continue };
        let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
        let length = length.map(|header| str::from_utf8(header.value).unwrap().parse::<usize>().unwrap());
        if length.map_or(reply.ends_with(b"\r\n0\r\n\r\n"), |length| reply.len() >= start + length) {
            return;
        }
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn median_ms(times: Vec<Duration>) -> f64 {
    median(times.iter().map(|time| time.as_secs_f64() * 1000.0).collect())
}
