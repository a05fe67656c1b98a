//! A source's Secret, under the keys that Flux uses.

use super::files_of;
use crate::api::{Digest, text};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct Credentials(BTreeMap<String, Bytes>);

impl Credentials {
    pub fn of(secret: &Value) -> Self {
        Self(
            files_of(secret)
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
        )
    }

    pub fn digest(&self) -> Digest {
        Digest::of(
            self.0
                .iter()
                .flat_map(|(key, value)| [key.as_bytes(), value]),
        )
    }

    /// Without the newline that `echo` and editors add.
    pub fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.0.get(key)?)
            .ok()
            .map(|value| value.trim_end_matches(['\r', '\n']))
    }

    pub fn authority(&self) -> Option<&str> {
        self.text("ca.crt").or(self.text("caFile"))
    }

    /// The value of an Authorization header.
    pub fn authorization(&self) -> Option<String> {
        let bearer = self
            .text("bearerToken")
            .map(|token| format!("Bearer {token}"));
        bearer.or_else(|| Some(basic(self.text("username")?, self.text("password")?)))
    }

    pub fn for_registry(&self, registry: &str) -> Option<String> {
        let config: Value =
            serde_json::from_str(self.text(".dockerconfigjson").unwrap_or_default())
                .unwrap_or_default();
        let host = |name: &str| {
            let host = name
                .rsplit("://")
                .next()
                .and_then(|rest| rest.split('/').next())
                .unwrap_or_default();
            if matches!(host, "index.docker.io" | "registry-1.docker.io") {
                "docker.io".into()
            } else {
                host.to_string()
            }
        };
        match config["auths"]
            .as_object()
            .into_iter()
            .flatten()
            .find(|(name, _)| host(name) == host(registry))
        {
            Some((_, entry)) if entry["password"].is_string() => {
                Some(basic(text(&entry["username"]), text(&entry["password"])))
            }
            Some((_, entry)) => Some(format!("Basic {}", text(&entry["auth"]))),
            None => self.authorization(),
        }
    }
}

fn basic(user: &str, password: &str) -> String {
    format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    )
}
