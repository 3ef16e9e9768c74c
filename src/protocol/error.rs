//! The error member of a JSON-RPC response.

use http::StatusCode;

use super::json::{Json, Object};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
pub const LEGACY_RESOURCE_NOT_FOUND: i64 = -32002;
pub const LEGACY_URL_ELICITATION: i64 = -32042;

/// A JSON-RPC error.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Option<Json>,
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn with_data(self, data: impl Into<Json>) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    pub fn method_not_found(method: &str) -> Self {
        Self::new(METHOD_NOT_FOUND, format!("Method not found: {method:.128}"))
    }

    /// The status that 2026-07-28 gives this error on HTTP.
    pub fn modern_status(&self) -> StatusCode {
        match self.code {
            METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
            PARSE_ERROR | INVALID_REQUEST | HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::OK,
        }
    }

    pub(super) fn parse(error: &Json) -> Option<Self> {
        let mut error = error.object()?;
        let message = error.read("message").unwrap_or_default();
        Some(Self { code: error.read("code")?, message, data: error.remove("data") })
    }

    pub fn to_object(&self) -> Object {
        Object::default()
            .with("code", serde_json::Value::from(self.code))
            .with("message", self.message.as_str())
            .with_some("data", self.data.clone())
    }
}
