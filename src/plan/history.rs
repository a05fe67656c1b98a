//! The revisions that have been in force.

use super::Stored;
use crate::{
    api::{Failure, HistoryEntry, Reason, RevisionOutcome, Timestamp, format_time},
    manifest::Occasion,
};
use serde::{Deserialize, Serialize};

/// One time that a revision was put in force.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub stored: Stored,
    pub number: u64,
    pub occasion: Occasion,
    /// The account that it was let in for.
    pub account: String,
    pub started_at: Timestamp,
    pub applied_at: Option<Timestamp>,
    pub healthy_at: Option<Timestamp>,
    /// It became healthy or, where the bundle does not wait for that, was applied: a rollback may go back to it.
    pub is_proven: bool,
    pub failure: Option<String>,
    pub was_rolled_back: bool,
}

/// A revision that was rolled back, and why.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Rejection {
    pub stored: Stored,
    pub cause: String,
}

/// Keeps the newest entries, and the last proven one beyond them.
pub fn trim(history: &mut Vec<Entry>, limit: usize) {
    let fallback = history
        .iter()
        .find(|entry| entry.is_proven)
        .map(|entry| entry.number);
    let mut count = 0;
    history.retain(|entry| {
        count += 1;
        count <= limit.max(1) || Some(entry.number) == fallback
    });
}

/// The entry that `rollback.toRevision` names, by a prefix of its digest.
pub fn pinned<'a>(history: &'a [Entry], wanted: &str) -> Result<&'a Entry, Failure> {
    history
        .iter()
        .find(|entry| entry.stored.revision.to_string().starts_with(wanted))
        .ok_or_else(|| {
            let kept = Vec::from_iter(history.iter().map(|entry| entry.stored.revision.short()))
                .join(", ");
            let cause = format!(
                "spec.rollback.toRevision: {wanted} is not stored; the history has: {kept}"
            );
            Failure::permanent(Reason::RevisionUnavailable, cause)
        })
}

pub fn report(history: &[Entry]) -> Vec<HistoryEntry> {
    let line = |(index, entry): (usize, &Entry)| {
        let outcome = match entry {
            Entry {
                was_rolled_back: true,
                ..
            } => RevisionOutcome::RolledBack,
            Entry {
                healthy_at: Some(_),
                ..
            } => RevisionOutcome::Healthy,
            Entry {
                is_proven: true, ..
            } => RevisionOutcome::Applied,
            Entry {
                failure: Some(_), ..
            } => RevisionOutcome::Failed,
            _ if index == 0 => RevisionOutcome::Progressing,
            _ => RevisionOutcome::Superseded,
        };
        let ended_at = entry
            .healthy_at
            .or(entry.applied_at.filter(|_| entry.is_proven))
            .or(index.checked_sub(1).map(|next| history[next].started_at));
        HistoryEntry {
            revision: entry.stored.revision.into(),
            sources: entry
                .stored
                .sources
                .iter()
                .take(10)
                .map(|source| {
                    format!(
                        "{}: {}",
                        source.name,
                        source.release.as_ref().unwrap_or(&source.revision)
                    )
                })
                .collect(),
            started_at: format_time(entry.started_at),
            duration: ended_at
                .map(|end| format!("{}s", end.duration_since(entry.started_at).as_secs().max(0))),
            outcome,
            is_rollback: (entry.occasion == Occasion::Rollback).then_some(true),
            message: entry.failure.clone().filter(|_| !entry.is_proven),
        }
    };
    history.iter().enumerate().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Digest;

    #[test]
    fn the_limit_never_removes_the_revision_in_force_or_the_last_healthy_one() {
        let entry = |number: u64| Entry {
            number,
            is_proven: number <= 2,
            stored: Stored {
                revision: Digest::of([number.to_string()]),
                ..Stored::default()
            },
            ..Entry::default()
        };
        let mut history = Vec::from_iter((1..=5).rev().map(entry));
        trim(&mut history, 1);
        assert_eq!(
            Vec::from_iter(history.iter().map(|entry| entry.number)),
            [5, 2]
        );
    }
}
