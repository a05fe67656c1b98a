//! Object → health, by the kstatus convention or by a bundle's own CEL. No I/O.

mod conditions;
mod expression;
mod pods;
mod rules;
mod workloads;

pub use expression::Expressions;
pub use pods::{pod_selector, trouble_of_pod};
pub use rules::assess;

use crate::api::{HealthCheck, HealthState, truncate};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Health {
    pub state: HealthState,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl Health {
    pub const HEALTHY: Self = Self {
        state: HealthState::Healthy,
        message: String::new(),
    };

    pub fn new(state: HealthState, message: impl AsRef<str>) -> Self {
        Self {
            state,
            message: truncate(message.as_ref(), 512),
        }
    }

    pub fn progressing(message: impl AsRef<str>) -> Self {
        Self::new(HealthState::Progressing, message)
    }

    pub fn failed(message: impl AsRef<str>) -> Self {
        Self::new(HealthState::Failed, message)
    }

    pub fn is_healthy(&self) -> bool {
        self.state == HealthState::Healthy
    }

    /// Whether something that runs once has come to its end.
    pub fn is_final(&self) -> bool {
        matches!(self.state, HealthState::Healthy | HealthState::Failed)
    }
}

pub fn assess_by(check: &HealthCheck, object: &Value, expressions: &mut Expressions) -> Health {
    if let Some(health) = rules::unsettled(object) {
        return health;
    }
    let steps = [
        (check.in_progress.as_ref(), HealthState::Progressing),
        (check.failed.as_ref(), HealthState::Failed),
        (Some(&check.current), HealthState::Healthy),
    ];
    let mut error = None;
    for (source, state) in steps
        .into_iter()
        .filter_map(|(source, state)| Some((source?, state)))
    {
        match expressions.test(source, object) {
            Ok(true) if state == HealthState::Healthy => return Health::HEALTHY,
            Ok(true) => return Health::new(state, format!("`{source}` is true")),
            Ok(false) => error = None,
            // Usually a status field that is not there yet, which decides nothing.
            Err(cause) => error = Some(cause),
        }
    }
    Health::progressing(error.map_or_else(
        || format!("`{}` is false", check.current),
        |error| error.to_string(),
    ))
}
