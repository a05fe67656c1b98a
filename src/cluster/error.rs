//! What the API server answered, and what to do about it.

use super::Address;
use crate::{
    api::{Failure, Reason, Retry, root_cause, truncate},
    plan::Cause,
};
use serde::Deserialize;
use std::time::Duration;

/// What comes before the commands in the text of [`ApiError::Denied`].
pub const GRANT_LEAD: &str = "To grant it:";

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{}", .0.message)]
    Refused(Box<Refusal>),
    /// Authorization said no; the text names the account, the right and how to grant it.
    #[error("{0}")]
    Denied(String),
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the API server did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("the API server's answer cannot be read: {0}")]
    Unreadable(String),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
    pub details: Details,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    pub kind: String,
    pub name: String,
    pub causes: Vec<Cause>,
}

impl ApiError {
    pub(super) fn from_answer(code: u16, body: &[u8]) -> Self {
        let mut refusal: Refusal = serde_json::from_slice(body).unwrap_or_default();
        refusal.code = code;
        if refusal.message.is_empty() {
            refusal.message = format!(
                "HTTP {code}: {}",
                truncate(String::from_utf8_lossy(body).trim(), 200)
            );
        }
        Self::Refused(Box::new(refusal))
    }

    pub(super) fn unreachable(error: &dyn std::error::Error) -> Self {
        Self::Unreachable(root_cause(error))
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        if let Self::Refused(refusal) = self {
            Some(refusal)
        } else {
            None
        }
    }

    pub fn is(&self, code: u16) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == code)
    }

    pub fn causes(&self) -> &[Cause] {
        self.refusal()
            .map_or(&[], |refusal| &refusal.details.causes)
    }

    /// Whether the fault lies in the object that was sent. A schema mismatch comes as a 500, which no retry helps.
    pub fn is_invalid(&self) -> bool {
        const SIGNS: [&str; 4] = [
            "failed to create typed patch",
            "failed to convert new object",
            "request is too large",
            "larger than max",
        ];
        self.refusal().is_some_and(|refusal| {
            matches!(refusal.code, 400 | 413 | 422)
                || refusal.code == 500 && SIGNS.iter().any(|sign| refusal.message.contains(sign))
        })
    }

    /// As a failure, with `reason` where the error has none of its own.
    pub fn failure(&self, reason: Reason) -> Failure {
        match self {
            Self::Denied(_) => Failure::transient(Reason::Forbidden, self),
            Self::Unreachable(_) | Self::TimedOut(_) => {
                Failure::transient(Reason::ClusterUnreachable, self)
            }
            _ if self.is(401) => Failure::transient(
                Reason::ClusterUnreachable,
                "the API server does not accept the credentials; renew them",
            ),
            _ if self.is_invalid() => Failure::new(reason, Retry::Seldom, self),
            _ => Failure::transient(reason, self),
        }
    }

    /// Tells a missing right from the other things that come as a 403, such as a quota or an admission policy.
    pub(super) fn with_remedy(
        self,
        account: Option<&Account>,
        verb: &str,
        address: &Address,
    ) -> Self {
        let Some(message) = self
            .refusal()
            .filter(|refusal| refusal.code == 403)
            .map(|refusal| refusal.message.as_str())
        else {
            return self;
        };
        let (verb, verbs) = if message.contains("attempting to grant RBAC permissions")
            || message.contains("must have cluster-admin")
        {
            (
                "grant rights that it does not hold through",
                "bind,escalate",
            )
        } else if message.trim_end().ends_with("forbidden:") || message.ends_with("forbidden") {
            // An apply that would create is checked a second time, and that refusal says no more than this.
            ("create", "get,create,patch,delete")
        } else if message.contains(&format!(" cannot {verb} resource ")) {
            match verb {
                "get" if address.kind.id.is_namespace() => (verb, "get,create,patch"),
                "get" | "list" => (verb, "get,list"),
                _ if address.subresource.is_some() => (verb, "get,patch"),
                _ => (verb, "get,create,patch,delete"),
            }
        } else if message.contains(" cannot impersonate resource ") {
            return Self::Denied(message.into());
        } else {
            return self;
        };
        account.map_or_else(
            || Self::Denied(message.into()),
            |account| Self::Denied(account.advice(verb, verbs, address)),
        )
    }
}

/// A ServiceAccount.
#[derive(Debug)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl Account {
    fn advice(&self, verb: &str, verbs: &str, address: &Address) -> String {
        let Self {
            namespace: home,
            name,
        } = self;
        let kind = &address.kind;
        let mut resource = [kind.plural.as_str(), &kind.id.group]
            .join(".")
            .trim_end_matches('.')
            .to_string();
        resource.extend(address.subresource.map(|part| format!("/{part}")));
        let (purpose, granted) = match verbs {
            "get,list" => ("read", resource.as_str()),
            "bind,escalate" => ("grant", "roles,clusterroles"),
            _ => ("write", resource.as_str()),
        };
        let role = format!(
            "{home}-{name}-{purpose}-{}",
            granted.replace(['/', ','], "-")
        );
        let (cluster, flag, place) = match &address.namespace {
            Some(namespace) => (
                "",
                format!(" -n {namespace}"),
                format!("in namespace {namespace}"),
            ),
            None => ("cluster", String::new(), "cluster-wide".into()),
        };
        format!(
            "ServiceAccount {home}/{name} may not {verb} {resource} {place}. {GRANT_LEAD} \
             kubectl{flag} create {cluster}role {role} --verb={verbs} --resource={granted} && \
             kubectl{flag} create {cluster}rolebinding {role} --{cluster}role={role} --serviceaccount={home}:{name}"
        )
    }
}
