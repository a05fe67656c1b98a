//! The conditions in an object's status.

use super::Health;
use crate::api::{items, text};
use serde_json::Value;

pub const NOT_SEEN: &str = "its controller has not seen the current spec yet";

pub struct Conditions<'a>(&'a [Value]);

pub struct Condition<'a> {
    pub kind: &'a str,
    pub status: &'a str,
    pub reason: &'a str,
    message: &'a str,
    pub observed_generation: Option<i64>,
}

impl<'a> Conditions<'a> {
    /// A custom resource may hold anything here, so each field is read by itself.
    pub fn of(object: &'a Value) -> Self {
        Self::within(&object["status"])
    }

    pub fn within(status: &'a Value) -> Self {
        Self(items(&status["conditions"]))
    }

    pub fn all(&self) -> impl Iterator<Item = Condition<'a>> + use<'a> {
        self.0.iter().map(|found| Condition {
            kind: text(&found["type"]),
            status: match found["status"].as_bool() {
                Some(true) => "True",
                Some(false) => "False",
                None => text(&found["status"]),
            },
            reason: text(&found["reason"]),
            message: text(&found["message"]),
            observed_generation: found["observedGeneration"].as_i64(),
        })
    }

    pub fn find(&self, kind: &str) -> Option<Condition<'a>> {
        self.all().find(|condition| condition.kind == kind)
    }

    pub fn forbid(&self, kind: &'a str, verdict: fn(String) -> Health) -> Result<(), Health> {
        match self.find(kind) {
            Some(found) if found.status == "True" => Err(verdict(found.cause())),
            _ => Ok(()),
        }
    }

    pub fn require(&self, kind: &'a str) -> Result<(), Health> {
        match self.find(kind) {
            None => Err(Health::progressing(format!(
                "it has no {kind} condition yet"
            ))),
            Some(found) if found.status == "True" => Ok(()),
            Some(found) => Err(Health::progressing(found.cause())),
        }
    }
}

impl Condition<'_> {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn cause(&self) -> String {
        match (self.reason, self.message) {
            ("", "") => format!("{} is {}", self.kind, self.status),
            (only, "") | ("", only) => only.into(),
            (reason, message) => format!("{reason}: {message}"),
        }
    }
}
