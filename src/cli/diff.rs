//! `diff`.

use super::{
    Connection, Error, Outcome,
    input::BundleFiles,
    output::{Output, Tone, hide_secrets, paint, paragraph},
    snapshot::Snapshot,
};
use crate::{
    api::{ChangeAction, marks, to_yaml},
    cluster::Address,
    manifest::{comparable, pointer},
    pipeline::preflight,
    plan::{self, Candidate, Detail, Fate, Preview},
};
use serde_json::{Value, json};
use std::{collections::HashSet, process::ExitCode};

/// Show what applying a bundle would create, change and prune, by a dry run on the server.
#[derive(clap::Args)]
pub struct Diff {
    #[command(flatten)]
    files: BundleFiles,
    #[command(flatten)]
    output: Output,
}

impl Diff {
    pub async fn run(self, connection: &Connection) -> Outcome {
        let mut all = Changes::default();
        for given in self.files.read(&connection.namespace)? {
            let snapshot = Snapshot::open(connection, given).await?;
            let changes = Changes::of(&snapshot, &snapshot.desired().await?).await?;
            all.list.extend(changes.list);
            all.holds.extend(changes.holds);
            all.notes.extend(changes.notes);
        }
        self.output.show(&all.to_json(), || all.to_text());
        all.holds.iter().for_each(|hold| {
            eprint!(
                "{}",
                paragraph(
                    &format!("note: the controller would wait for approval: {hold}"),
                    ""
                )
            )
        });
        Ok(ExitCode::from(u8::from(!all.list.is_empty())))
    }
}

#[derive(Default)]
pub struct Changes {
    list: Vec<(Preview, String)>,
    holds: Vec<String>,
    notes: Vec<String>,
    /// The digest that would approve them.
    pub plan: String,
}

impl Changes {
    pub async fn of(snapshot: &Snapshot, candidate: &Candidate) -> Result<Self, Error> {
        let revision = &candidate.revision;
        // With secrets among the inputs, an old value that is not known may be one.
        let shows_old_values = snapshot.learn_former_secrets().await || revision.mask.is_empty();
        let (seen, spec) = (
            snapshot.observe(revision).await?,
            &snapshot.given.bundle.spec,
        );
        let check = snapshot.proposal(candidate, &seen).check(Detail::Objects);
        let mut previews = preflight(&snapshot.given.bundle, &snapshot.target, &check).await?;
        let removals = plan::prunable(&seen, revision, spec);
        for removal in &removals {
            let mut preview = Preview::of_removal(removal);
            if let Some(kind) = snapshot
                .target
                .cluster
                .kinds
                .any(&removal.id.kind)
                .await?
                .filter(|_| removal.fate == Fate::Delete)
            {
                preview.before = snapshot
                    .target
                    .api
                    .get(&Address::of(&kind, &removal.id))
                    .await?;
            }
            previews.push(preview);
        }
        previews.extend(
            snapshot
                .ledger
                .returned(revision, spec)
                .into_iter()
                .map(Preview::of_withdrawal),
        );
        previews.sort_by(|a, b| (b.action, &a.id).cmp(&(a.action, &b.id)));
        let with_diff = |preview: Preview| {
            let diff = hide_secrets(&unified(&preview));
            (
                preview,
                if shows_old_values {
                    diff
                } else {
                    hide_removed_lines(&diff)
                },
            )
        };
        let list = previews.into_iter().map(with_diff);
        Ok(Self {
            plan: check.plan.into(),
            list: list.collect(),
            notes: Vec::from_iter(
                revision
                    .describe_delete_hooks()
                    .filter(|_| !snapshot.ledger.is_in_force(revision.digest)),
            ),
            holds: plan::guard(
                &removals,
                &seen,
                snapshot.ledger.borrowed().len(),
                revision,
                spec,
            )
            .into_iter()
            .collect(),
        })
    }

    pub fn to_json(&self) -> Value {
        let change = |(preview, diff): &(Preview, String)| {
            let id = &preview.id;
            json!({"action": preview.action, "group": id.kind.group, "kind": id.kind.kind, "namespace": id.namespace, "name": id.name, "paths": preview.paths, "diff": diff})
        };
        json!({"changes": Vec::from_iter(self.list.iter().map(change))})
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (preview, diff) in &self.list {
            text += &format!(
                "{}\n",
                paint(
                    &format!(
                        "{:?} {}{}",
                        preview.action,
                        preview.id,
                        if preview.is_hook { " (hook)" } else { "" }
                    ),
                    Tone::Strong
                )
            );
            for line in diff.lines() {
                let tone = if line.starts_with('+') {
                    Tone::Good
                } else if line.starts_with('-') {
                    Tone::Bad
                } else {
                    Tone::Plain
                };
                text += &format!("{}\n", paint(line, tone));
            }
            text.push('\n');
        }
        text.extend(self.notes.iter().map(|note| paragraph(note, "")));
        let count = |action| {
            self.list
                .iter()
                .filter(|(preview, _)| preview.action == action)
                .count()
        };
        let (create, delete) = (count(ChangeAction::Create), count(ChangeAction::Delete));
        if self.list.is_empty() {
            text
        } else {
            format!(
                "{text}{create} to create, {} to change, {delete} to delete\n",
                self.list.len() - create - delete
            )
        }
    }
}

fn unified(preview: &Preview) -> String {
    let [mut before, mut after] = [&preview.before, &preview.after]
        .map(|side| side.as_ref().map(comparable).unwrap_or_default());
    if preview.id.kind.is_secret() {
        hide_data(&mut before, &mut after);
    }
    // Before they are written, since YAML folds long lines.
    let [old, new] = [&mut before, &mut after]
        .map(|side| HashSet::from_iter(strings_in(side).into_iter().map(|text| text.clone())));
    hide_strings(&mut before, &new, "before");
    hide_strings(&mut after, &old, "after");
    // Our own marks are the same on everything, and matter only where they change hands.
    if before.is_null() || after.is_null() {
        for side in [&mut before, &mut after] {
            marks::MEMBER_LABELS.iter().for_each(|label| {
                drop(pointer::remove(
                    side,
                    &pointer::join("/metadata/labels", label),
                ))
            });
            if side["metadata"]["labels"] == json!({}) {
                pointer::remove(side, "/metadata/labels");
            }
        }
    }
    let [before, after] = [before, after].map(|side| {
        if side.is_null() {
            String::new()
        } else {
            to_yaml(&side)
        }
    });
    similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&before, &after)
        .unified_diff()
        .to_string()
}

/// One that the other side lacks is marked, so that the change still shows.
fn hide_strings(side: &mut Value, other_side: &HashSet<String>, word: &str) {
    for text in strings_in(side) {
        let hidden = hide_secrets(text);
        if hidden != *text {
            *text = if other_side.contains(text) {
                hidden
            } else {
                hidden.replacen("***", &format!("*** ({word})"), 1)
            };
        }
    }
}

fn strings_in(node: &mut Value) -> Vec<&mut String> {
    match node {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings_in).collect(),
        Value::Object(map) => map.values_mut().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

fn hide_removed_lines(diff: &str) -> String {
    diff.lines()
        .map(|line| {
            if line.starts_with('-') {
                "-***\n".into()
            } else {
                format!("{line}\n")
            }
        })
        .collect()
}

/// Shows which keys change, and never to what.
fn hide_data(before: &mut Value, after: &mut Value) {
    let (old, new) = (before["data"].clone(), after["data"].clone());
    for (side, word) in [(before, "*** (before)"), (after, "*** (after)")] {
        for (key, value) in side
            .get_mut("data")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flatten()
        {
            *value = if old[key] == new[key] { "***" } else { word }.into();
        }
    }
}
