//! The order in which members go in, and, reversed, out.

use crate::{
    api::{Failure, Reason},
    manifest::{Directives, GroupKind},
};

/// A wave starts when the earlier ones are healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wave {
    /// Namespaces and CRDs that name no wave, since any wave may need them.
    Foundation,
    /// Helm's hooks, by weight and rank.
    Before(i32, usize),
    Numbered(i32),
    After(i32, usize),
}

/// Within a wave, a stage starts when the earlier ones are written. Its members go in concurrently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Definitions,
    Configuration,
    /// After their roles: only the most privileged may bind a role that does not exist.
    Bindings,
    Workloads,
    /// Last, since they turn requests away until their backends run.
    Interceptors,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub wave: Wave,
    pub stage: Stage,
}

impl Step {
    /// Whether new content must wait after this failure of an earlier step. What may be its cure must not.
    pub fn waits_for(&self, failure: &Failure) -> bool {
        let may_cure = failure.reason == Reason::Forbidden && self.stage == Stage::Bindings
            || failure.message.contains("failed calling webhook");
        !may_cure
    }

    pub fn of(kind: &GroupKind, directives: &Directives) -> Self {
        let wave = match (&directives.hook, directives.wave) {
            (Some(hook), _) if hook.is_post => Wave::After(hook.weight, hook.rank),
            (Some(hook), _) => Wave::Before(hook.weight, hook.rank),
            (None, None) if kind.is_crd() || kind.is_namespace() => Wave::Foundation,
            (None, number) => Wave::Numbered(number.unwrap_or(0)),
        };
        let stage = match kind.pair() {
            _ if !kind.is_built_in() => Stage::Workloads,
            (_, "Namespace" | "CustomResourceDefinition") => Stage::Definitions,
            (_, "PriorityClass" | "StorageClass" | "RuntimeClass" | "IngressClass") => {
                Stage::Definitions
            }
            (_, "RoleBinding" | "ClusterRoleBinding") => Stage::Bindings,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::Interceptors,
            (_, "Pod" | "ReplicationController") => Stage::Workloads,
            ("" | "rbac.authorization.k8s.io", _) | (_, "NetworkPolicy") => Stage::Configuration,
            _ => Stage::Workloads,
        };
        Self { wave, stage }
    }
}

impl std::fmt::Display for Wave {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Foundation => f.write_str("the first wave"),
            Self::Before(..) | Self::After(..) => f.write_str("the next hook"),
            Self::Numbered(number) => write!(f, "wave {number}"),
        }
    }
}
