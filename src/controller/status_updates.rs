//! `statusUpdates`: writes to the status of other objects, each made once.

use super::pass::Pass;
use crate::{
    api::{Digest, Failure, Json, Milestone, Reason, StatusUpdate, text, truncate},
    cluster::{Address, Severity, StatusWrite},
    status::{Change, ConditionError, Progress},
};
use serde_json::{Value, json};

impl Pass<'_> {
    pub async fn update_statuses(&mut self) -> Progress {
        let bundle = self.bundle.clone();
        let is_applied = self.report.blocked.is_none()
            && self.report.rollout.as_ref().is_some_and(|rollout| rollout.applied.is_ok());
        let is_ready = self.report.verdict(&self.slot.bundle().raw_status.value()).is_ok();
        let (mut failures, mut current, mut all_known) = (Vec::new(), Vec::new(), true);
        for (index, update) in bundle.spec.status_updates.iter().enumerate() {
            let is_due = if update.when == Milestone::Ready { is_ready } else { is_applied };
            match is_due {
                true => match self.update_status(update).await {
                    Ok(key) => current.push(key),
                    Err(failure) => failures.push(failure.at(format!("spec.statusUpdates[{index}]"))),
                },
                false => all_known = false,
            }
        }
        if all_known && failures.is_empty() {
            self.session.books.ledger.status_writes.retain(|key, _| current.contains(key));
        }
        Failure::summarize(failures)
    }

    /// Gives the key under which the ledger remembers the write.
    async fn update_status(&mut self, update: &StatusUpdate) -> Result<u64, Failure> {
        let reason = Reason::StatusUpdateFailed;
        let (id, object) = self.read_object(&update.target, reason).await?;
        let uid = text(&object["metadata"]["uid"]).to_string();
        let conditions = Vec::from_iter(update.conditions.iter().map(|given| json!(given)));
        let key = Digest::of([uid.clone(), json!([update.mode, update.status, conditions]).to_string()]).fingerprint();
        if !self.session.books.ledger.status_writes.contains_key(&key) {
            let backoff = self.session.memo.status_updates.entry(key).or_default();
            if let (Some(failure), due_at) = (backoff.standing().cloned(), backoff.due_at()) {
                self.wake_by(due_at);
                return Err(failure);
            }
            let change = change_of(update).map_err(|error| Failure::permanent(Reason::InvalidSpec, error))?;
            let kind =
                self.target.cluster.kinds.require(&update.target.api_version, &update.target.kind, reason).await?;
            let write = StatusWrite {
                api: &self.target.api,
                address: &Address::of(&kind, &id),
                change: &change,
                mode: update.mode,
                dry_run: false,
            };
            let is_same = |live: &Value| {
                if live["metadata"]["uid"] == uid {
                    Ok(())
                } else {
                    Err(Failure::transient(reason, "it has just been replaced"))
                }
            };
            let written = write
                .run(is_same)
                .await
                .map_err(|failure| failure.at(&id))
                .inspect_err(|failure| backoff.note(failure));
            let due_at = backoff.due_at().filter(|_| written.is_err());
            self.wake_by(due_at);
            let dropped = written?.dropped;
            let remark = (!dropped.is_empty()).then(|| {
                format!("{id} has no such status fields, and dropped them: {}", truncate(&dropped.join(", "), 300))
            });
            if let Some(remark) = &remark {
                self.event(Severity::Warning, Reason::StatusFieldsDropped, remark).await;
            }
            self.session.books.ledger.status_writes.insert(key, remark);
        }
        self.report.notes.extend(self.session.books.ledger.status_writes.get(&key).cloned().flatten());
        Ok(key)
    }
}

pub fn change_of(update: &StatusUpdate) -> Result<Change, ConditionError> {
    Change::new(
        update.status.as_ref().map(Json::value).unwrap_or_default(),
        &Vec::from_iter(update.conditions.iter().map(|given| json!(given))),
    )
}
