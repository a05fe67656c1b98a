//! The part of a CustomResourceDefinition that says what kind it brings.

use super::GroupKind;
use crate::api::Json;
use serde::{Deserialize, de::IgnoredAny};

pub struct Definition {
    pub kind: GroupKind,
    pub plural: String,
    /// Those that are served.
    pub versions: Vec<String>,
    pub is_namespaced: bool,
    pub has_status: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    group: String,
    names: Names,
    scope: Option<String>,
    versions: Option<Vec<Version>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    kind: String,
    plural: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    name: String,
    served: bool,
    subresources: Option<Subresources>,
}

#[derive(Deserialize)]
struct Subresources {
    status: Option<IgnoredAny>,
}

impl Definition {
    /// `None` for one so malformed that the API server will refuse it.
    pub fn of(json: &Json) -> Option<Self> {
        let Object { spec } = serde_json::from_str(json.text()).ok()?;
        let mut subresources = spec
            .versions
            .iter()
            .flatten()
            .flat_map(|version| &version.subresources);
        Some(Self {
            has_status: subresources.any(|subresources| subresources.status.is_some()),
            plural: spec.names.plural,
            versions: spec
                .versions
                .iter()
                .flatten()
                .filter(|version| version.served)
                .map(|version| version.name.clone())
                .collect(),
            is_namespaced: spec.scope.as_deref() != Some("Cluster"),
            kind: GroupKind {
                group: spec.group,
                kind: spec.names.kind,
            },
        })
    }
}
