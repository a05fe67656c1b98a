//! `resources` and `releases`.

use super::{
    Connection, DONE, Error, Outcome,
    output::{Output, harmless, table},
    snapshot::Snapshot,
};
use crate::{
    api::{ChangeAction, READY, Reason},
    cluster::{Applier, ApplyError, FAN_OUT, Mode},
    manifest::{Member, ObjectId, Revision, changed_paths},
    plan::{self, Need, Seen, Task},
};
use futures::{StreamExt, stream};
use serde_json::json;
use std::sync::Arc;

/// List every member as correct, drifted, pending, missing, extra or conflicting.
#[derive(clap::Args)]
pub struct Resources {
    #[arg(value_parser = super::bundle_name)]
    name: String,
    #[command(flatten)]
    output: Output,
}

/// List the releases of a bundle's release folders.
#[derive(clap::Args)]
pub struct Releases {
    #[arg(value_parser = super::bundle_name)]
    name: String,
    #[command(flatten)]
    output: Output,
}

impl Resources {
    pub async fn run(self, connection: &Connection) -> Outcome {
        let snapshot = Snapshot::of_live(connection, &self.name).await?;
        // A conflict keeps the newest revision from coming into force, so only that one can show it.
        let is_refused = snapshot
            .given
            .bundle
            .status()
            .condition(READY)
            .is_some_and(|ready| {
                ready.reason.as_deref() == Some(Reason::OwnershipConflict.as_str())
            });
        let revision = match snapshot.ledger.in_force().filter(|_| !is_refused) {
            Some(entry) => snapshot.load(entry.stored.revision).await?,
            None => snapshot.desired().await?.revision,
        };
        let seen = snapshot.observe(&revision).await?;
        let mut rows: Vec<_> = stream::iter(&revision.members)
            .map(|member| state_of(&snapshot, &revision, &seen, member))
            .buffered(FAN_OUT)
            .collect()
            .await;
        rows.extend(
            plan::leftovers(&seen, Some(&revision), &snapshot.given.bundle.spec)
                .into_iter()
                .filter(|removal| !removal.observed.is_hook())
                .map(|removal| (removal.id, "extra", String::new())),
        );
        rows.sort_by_key(|(_, state, _)| *state == "correct");
        let entry = |(id, state, detail): &Row| json!({"group": id.kind.group, "kind": id.kind.kind, "namespace": id.namespace, "name": id.name, "state": state, "detail": detail});
        let row = |(id, state, detail): &Row| {
            vec![
                state.to_string(),
                id.kind.kind.clone(),
                id.namespace.clone().unwrap_or_default(),
                id.name.clone(),
                detail.clone(),
            ]
        };
        self.output.show(
            &json!({"resources": Vec::from_iter(rows.iter().map(entry))}),
            || {
                table(
                    &["STATE*", "KIND", "NAMESPACE", "NAME", "DETAIL"],
                    rows.iter().map(row),
                )
            },
        );
        DONE
    }
}

type Row = (ObjectId, &'static str, String);

async fn state_of(
    snapshot: &Snapshot,
    revision: &Revision,
    seen: &Seen,
    member: &Arc<Member>,
) -> Row {
    let observed = seen.get(&member.id).map(AsRef::as_ref);
    let need = plan::need(member, observed, snapshot.ledger.receipt(member));
    if need == Need::Nothing {
        return (member.id.clone(), "correct", String::new());
    }
    let applier = Applier {
        target: &snapshot.target,
        spec: &snapshot.given.bundle.spec,
    };
    let task = Task::new(member, revision.digest, need, seen, &snapshot.ledger);
    let (state, detail) = match applier.apply(&task, Mode::Compare).await {
        Ok(outcome) if outcome.action == Some(ChangeAction::Create) => ("missing", String::new()),
        Ok(outcome) => match outcome
            .before
            .map(|before| changed_paths(&before, &outcome.after))
            .unwrap_or_default()
        {
            paths if paths.is_empty() => ("correct", String::new()),
            paths if need == Need::Apply && snapshot.ledger.is_in_force(revision.digest) => {
                ("pending", paths.join(", "))
            }
            paths => ("drifted", paths.join(", ")),
        },
        Err(ApplyError::Conflict(cause)) => ("conflicting", cause),
        Err(error) => (
            if observed.is_some() {
                "drifted"
            } else {
                "missing"
            },
            revision.mask.hide(&error.failure(member).message),
        ),
    };
    (member.id.clone(), state, detail)
}

impl Releases {
    pub async fn run(self, connection: &Connection) -> Outcome {
        let bundle = connection.bundle(&self.name).await?;
        let sources = Vec::from_iter(
            bundle
                .status()
                .sources
                .into_iter()
                .filter(|source| source.release.is_some()),
        );
        if sources.is_empty() {
            return Err(Error::Failed(harmless(&format!(
                "no source of bundle {0} has been applied as a release folder; see `kubectl bundle status {0}`",
                self.name
            ))));
        }
        let rows = sources.iter().flat_map(|source| {
            let row = |release: &String| {
                vec![
                    source.name.clone(),
                    release.clone(),
                    if source.release.as_ref() == Some(release) {
                        "*".into()
                    } else {
                        String::new()
                    },
                ]
            };
            source.available_releases.iter().map(row)
        });
        self.output.show(&json!({"sources": sources}), || {
            table(&["SOURCE", "RELEASE", "CURRENT"], rows)
        });
        DONE
    }
}
