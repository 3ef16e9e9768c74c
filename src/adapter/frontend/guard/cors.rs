//! Letting pages of an allowed origin read responses.

use http::StatusCode;
use http::header::{self, HeaderMap, HeaderValue};

use crate::adapter::core::reply;
use crate::adapter::core::reply::Response;

/// The origin was checked already. Any header may be asked for, since `Mcp-Param-*` has no fixed names.
pub fn preflight(request: &HeaderMap) -> Response {
    let mut response = reply::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
    for asked in request.get_all(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.append(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}

pub fn allow(origin: Option<HeaderValue>, response: &mut HeaderMap) {
    if let Some(origin) = origin {
        response.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        response.insert(
            header::ACCESS_CONTROL_EXPOSE_HEADERS,
            HeaderValue::from_static("Mcp-Session-Id, Retry-After, WWW-Authenticate"),
        );
        response.insert(header::VARY, HeaderValue::from_static("Origin"));
    }
}
