//! Helm's hooks.

use crate::api::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Why a revision is being applied, which decides the hooks that run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub enum Occasion {
    #[default]
    Install,
    Upgrade,
    /// No hook runs.
    Rollback,
    BeforeDelete,
    AfterDelete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    events: Vec<String>,
    pub weight: i32,
    /// Among the hooks of one weight. Jobs and pods run one at a time, by name, after the others.
    pub rank: usize,
    /// Whether it follows the other members, on the present occasion.
    pub is_post: bool,
    pub delete_on_success: bool,
    pub delete_on_failure: bool,
}

impl Hook {
    pub fn of(annotations: &Value) -> Option<Self> {
        let words = |key: &str| {
            Vec::from_iter(
                text(&annotations[key])
                    .split(',')
                    .map(|word| word.trim().to_ascii_lowercase()),
            )
        };
        let has_policy = |policy: &str| {
            words("helm.sh/hook-delete-policy")
                .iter()
                .any(|word| word == policy)
        };
        // Helm 2 had a hook for CRDs, which are ordinary members here.
        let events = Some(words("helm.sh/hook"))
            .filter(|events| !matches!(events[0].as_str(), "" | "crd-install"))?;
        let weight = text(&annotations["helm.sh/hook-weight"])
            .trim()
            .parse()
            .unwrap_or(0);
        Some(Self {
            events,
            weight,
            rank: 0,
            is_post: false,
            delete_on_success: has_policy("hook-succeeded"),
            delete_on_failure: has_policy("hook-failed"),
        })
    }

    /// Whether it runs on this occasion and, if so, whether after the other members.
    pub fn turn(&self, occasion: Occasion) -> Option<bool> {
        let turns: &[(&str, bool)] = match occasion {
            Occasion::Install => &[("pre-install", false), ("post-install", true)],
            Occasion::Upgrade => &[("pre-upgrade", false), ("post-upgrade", true)],
            Occasion::Rollback => &[],
            Occasion::BeforeDelete => &[("pre-delete", false)],
            Occasion::AfterDelete => &[("post-delete", false)],
        };
        turns
            .iter()
            .find(|(event, _)| self.events.iter().any(|own| own == event))
            .map(|(_, is_post)| *is_post)
    }

    /// Tests never do.
    pub fn ever_runs(&self) -> bool {
        [
            Occasion::Install,
            Occasion::Upgrade,
            Occasion::BeforeDelete,
            Occasion::AfterDelete,
        ]
        .into_iter()
        .any(|occasion| self.turn(occasion).is_some())
    }
}
