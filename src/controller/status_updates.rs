//! `statusUpdates`: writes to the status of other objects, each made once.

use super::pass::Pass;
use crate::{
    api::{Digest, Failure, Fingerprint, Json, Milestone, Reason, StatusUpdate, text, truncate},
    cluster::{Address, Severity, StatusWrite, Target},
    manifest::ObjectId,
    status::{Change, ConditionError, Progress},
};
use serde_json::{Value, json};

impl Pass<'_> {
    pub async fn update_statuses(&mut self) -> Progress {
        let bundle = self.bundle.clone();
        let is_applied = self.report.blocked.is_none()
            && self
                .report
                .rollout
                .as_ref()
                .is_some_and(|rollout| rollout.applied.is_ok());
        let is_ready = self
            .report
            .verdict(&self.slot.bundle().raw_status.value())
            .is_ok();
        let (mut failures, mut current, mut all_known) = (Vec::new(), Vec::new(), true);
        for (index, update) in bundle.spec.status_updates.iter().enumerate() {
            let is_due = if update.when == Milestone::Ready {
                is_ready
            } else {
                is_applied
            };
            match is_due {
                true => match self.update_status(update).await {
                    Ok(key) => current.push(key),
                    Err(failure) => {
                        failures.push(failure.at(format!("spec.statusUpdates[{index}]")))
                    }
                },
                false => all_known = false,
            }
        }
        if all_known && failures.is_empty() {
            self.session
                .books
                .ledger
                .status_writes
                .retain(|key, _| current.contains(key));
        }
        Failure::summarize(failures)
    }

    /// Gives the key under which the ledger remembers the write.
    async fn update_status(&mut self, update: &StatusUpdate) -> Result<Fingerprint, Failure> {
        let (id, object) = self
            .read_object(&update.target, Reason::StatusUpdateFailed)
            .await?;
        let uid = text(&object["metadata"]["uid"]);
        let key = Digest::of([
            uid,
            &json!([update.mode, update.status, update.conditions]).to_string(),
        ])
        .fingerprint();
        if !self.session.books.ledger.status_writes.contains_key(&key) {
            let backoff = self.session.memo.status_updates.entry(key).or_default();
            let (written, due_at) = (
                backoff.attempt(write(&self.target, update, &id, uid)).await,
                backoff.due_at(),
            );
            self.wake_by(due_at);
            let remark = written?;
            if let Some(remark) = &remark {
                self.event(Severity::Warning, Reason::StatusFieldsDropped, remark)
                    .await;
            }
            self.session.books.ledger.status_writes.insert(key, remark);
        }
        self.report.notes.extend(
            self.session
                .books
                .ledger
                .status_writes
                .get(&key)
                .cloned()
                .flatten(),
        );
        Ok(key)
    }
}

pub fn change_of(update: &StatusUpdate) -> Result<Change, ConditionError> {
    Change::new(
        update.status.as_ref().map(Json::value).unwrap_or_default(),
        &Vec::from_iter(update.conditions.iter().map(|given| json!(given))),
    )
}

/// Gives a remark on the fields that the server dropped, if any.
async fn write(
    target: &Target,
    update: &StatusUpdate,
    id: &ObjectId,
    uid: &str,
) -> Result<Option<String>, Failure> {
    let reason = Reason::StatusUpdateFailed;
    let change =
        &change_of(update).map_err(|error| Failure::permanent(Reason::InvalidSpec, error))?;
    let kind = target
        .cluster
        .kinds
        .require(&update.target.api_version, &update.target.kind, reason)
        .await?;
    let address = &Address::of(&kind, id);
    let write = StatusWrite {
        api: &target.api,
        address,
        change,
        mode: update.mode,
        dry_run: false,
    };
    let is_same = |live: &Value| {
        (live["metadata"]["uid"] == uid)
            .then_some(())
            .ok_or_else(|| Failure::transient(reason, "it has just been replaced"))
    };
    let dropped = write
        .run(is_same)
        .await
        .map_err(|failure| failure.at(id))?
        .dropped
        .join(", ");
    Ok((!dropped.is_empty()).then(|| {
        format!(
            "{id} has no such status fields, and dropped them: {}",
            truncate(&dropped, 300)
        )
    }))
}
