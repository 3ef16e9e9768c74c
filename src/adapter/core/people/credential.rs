//! A person's own credential, in the form in which the server gets it.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;

use crate::adapter::core::secrets::Concealed;
use crate::api::PersonalCredential;
use crate::contract::{Secret, digest};

pub struct Credential {
    delivery: PersonalCredential,
    secret: Secret,
    header: Option<(HeaderName, HeaderValue)>,
    _concealed: Concealed,
}

impl Credential {
    pub(super) fn new(delivery: &PersonalCredential, secret: Secret) -> Option<Self> {
        let header = match &delivery.header {
            Some(name) => {
                let mut value = HeaderValue::from_str(&[delivery.prefix(), &secret.value].concat()).ok()?;
                value.set_sensitive(true);
                Some((name.parse().ok()?, value))
            }
            None => None,
        };
        Some(Self { delivery: delivery.clone(), _concealed: Concealed::new(&secret.value), secret, header })
    }

    pub fn header(&self) -> Option<(HeaderName, HeaderValue)> {
        self.header.clone()
    }

    /// Its name and its value.
    pub fn variable(&self) -> Option<(&str, &str)> {
        Some((self.delivery.env.as_ref()?, &self.secret.value))
    }

    pub(super) fn digest(&self) -> String {
        digest(self.secret.value.as_bytes())
    }

    pub(super) fn size(&self) -> usize {
        3 * self.secret.value.len()
    }
}

/// That of one process or session, which all of its messages have.
#[derive(Clone)]
pub struct LiveCredential(Arc<Mutex<Arc<Credential>>>);

impl LiveCredential {
    pub fn new(first: Arc<Credential>) -> Self {
        Self(Arc::new(Mutex::new(first)))
    }

    pub fn now(&self) -> Arc<Credential> {
        self.0.lock().clone()
    }

    /// Says whether its holder can serve a request that has `other`. A header can be renewed, and a variable cannot.
    pub fn take(&self, other: &Arc<Credential>) -> bool {
        let mut own = self.0.lock();
        if Arc::ptr_eq(&own, other) || own.delivery != other.delivery {
            return own.delivery == other.delivery;
        }
        // Each of a person's clients learns of a renewal in its own time.
        let is_newer = own.secret.issued <= other.secret.issued && own.secret.value != other.secret.value;
        if is_newer && own.header.is_some() {
            *own = other.clone();
        }
        !is_newer || own.header.is_some()
    }
}
