//! Reading requests, and writing responses.

use bytes::Bytes;
use http::{HeaderValue, StatusCode, header};
use http_body_util::Full;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::broker::core::refusal::{Cause, Refusal, Result};
use crate::protocol::headers::JSON;

pub type Request = http::Request<Bytes>;
pub type Response = http::Response<Full<Bytes>>;

/// A parameter that is there twice is refused.
pub fn fields<T: DeserializeOwned>(encoded: &[u8]) -> Result<T> {
    serde_urlencoded::from_bytes(encoded).map_err(|error| {
        Cause::InvalidRequest.saying(format!("The request is not valid: {:.100}", error.to_string()))
    })
}

pub fn query<T: DeserializeOwned>(request: &Request) -> Result<T> {
    fields(request.uri().query().unwrap_or_default().as_bytes())
}

pub fn whole(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    set(
        &mut response,
        &[
            ("content-type", content_type),
            ("cache-control", "no-store"),
            ("x-content-type-options", "nosniff"),
        ],
    );
    if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        set(&mut response, &[("retry-after", "1")]);
    }
    response
}

pub fn set(response: &mut Response, headers: &[(&'static str, &'static str)]) {
    for (name, value) in headers {
        response.headers_mut().insert(*name, HeaderValue::from_static(value));
    }
}

pub fn json(status: StatusCode, body: &impl serde::Serialize) -> Response {
    whole(status, JSON, json!(body).to_string())
}

pub fn oauth_error(Refusal { cause, message }: &Refusal) -> Response {
    json(cause.status(), &json!({"error": cause.code(), "error_description": message}))
}

/// 303, so that a form is not sent on.
pub fn see_other(location: &str) -> Response {
    let mut response = whole(StatusCode::SEE_OTHER, "text/plain", "");
    response.headers_mut().extend(location.parse().ok().map(|it: HeaderValue| (header::LOCATION, it)));
    response
}
