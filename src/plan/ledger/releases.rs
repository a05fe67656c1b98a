//! The charts of a bundle. Each is installed or upgraded by its own history, not by the bundle's.

use super::{Destination, Ledger, Stored};
use crate::{
    api::Digest,
    manifest::{GroupKind, ObjectId},
};
use serde::{Deserialize, Serialize};

/// One chart in a revision.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// Its index in `spec.sources`.
    pub source: usize,
    pub name: String,
    pub chart: String,
    pub arrival: Arrival,
    /// Helm had a release of it when it was rendered.
    #[serde(default)]
    pub had_helm_record: bool,
    #[serde(default)]
    pub has_tests: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub enum Arrival {
    Install,
    Upgrade,
    /// Helm installed just this, so it is taken over as it is, with no hook.
    Adoption,
}

/// What a chart read with `lookup`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lookup {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespace: Option<String>,
    /// `None` for a list.
    pub name: Option<String>,
    /// Of the answer, without the bundle's own objects.
    pub answer: Digest,
}

impl Lookup {
    /// For a list, its name is empty.
    pub fn id(&self) -> ObjectId {
        ObjectId::new(
            GroupKind::new(&self.api_version, &self.kind),
            self.namespace.as_deref(),
            self.name.as_deref().unwrap_or_default(),
        )
    }
}

/// The releases that a bundle has applied.
#[derive(Clone, Default)]
pub enum Installed {
    #[default]
    Nothing,
    These(Vec<Release>),
    /// Release 0.1.0 did not record them, and took every chart for an upgrade.
    Unrecorded,
}

impl Installed {
    /// `charts` are those of the new revision. A release whose chart has left goes on with its new one.
    pub fn has(&self, release: &str, chart: &str, charts: &[&str]) -> bool {
        match self {
            Self::Nothing => false,
            Self::Unrecorded => true,
            Self::These(releases) => releases.iter().any(|old| {
                old.name == release && (old.chart == chart || !charts.contains(&old.chart.as_str()))
            }),
        }
    }
}

impl Ledger {
    pub fn installed(&self) -> Installed {
        match (&self.last_applied, &self.applied_releases) {
            (None, _) => Installed::Nothing,
            (Some(_), Some(releases)) => Installed::These(releases.clone()),
            (Some(_), None) => Installed::Unrecorded,
        }
    }

    /// How the revision's charts would arrive now. It may have been rendered long ago.
    pub fn arrivals(&self, stored: &Stored, destination: &Destination) -> Vec<Release> {
        let (installed, has_moved) = (self.installed(), self.has_moved(destination));
        let rendered = stored.releases.as_deref().unwrap_or_default();
        let charts = Vec::from_iter(rendered.iter().map(|release| release.chart.as_str()));
        let mut releases = rendered.to_vec();
        for release in &mut releases {
            if !has_moved && installed.has(&release.name, &release.chart, &charts) {
                release.arrival = Arrival::Upgrade;
            } else if has_moved || !release.had_helm_record {
                release.arrival = Arrival::Install;
            }
        }
        releases
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::ledger::Entry;

    #[test]
    fn a_chart_that_was_upgraded_is_installed_in_another_cluster() {
        let release = Release {
            source: 0,
            name: "a".into(),
            chart: "a".into(),
            arrival: Arrival::Upgrade,
            had_helm_record: false,
            has_tests: false,
        };
        let stored = Stored {
            releases: Some(vec![release]),
            ..Stored::default()
        };
        let mut ledger = Ledger {
            history: vec![Entry {
                stored: stored.clone(),
                ..Entry::default()
            }],
            ..Ledger::default()
        };
        ledger.note_installed();
        let arrival = |cluster: Option<&str>| {
            ledger.arrivals(
                &stored,
                &Destination {
                    cluster: cluster.map(String::from),
                    home: None,
                },
            )[0]
            .arrival
        };
        assert_eq!(
            [arrival(None), arrival(Some("uid https://edge"))],
            [Arrival::Upgrade, Arrival::Install]
        );
    }
}
