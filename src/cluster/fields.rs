//! `apply: Fields`: sets some fields of an object that is someone else's.

use super::{Address, Applied, Applier, ApplyError, PatchKind};
use crate::{
    api::{Adopt, ChangeAction, marks},
    manifest::managed,
    plan::{FieldConflict, Refusal, Task},
};
use serde_json::Value;

impl Applier<'_> {
    pub(super) async fn set_fields(
        &self,
        task: &Task,
        dry_run: bool,
        address: &Address,
        mut body: Value,
        live: Option<Value>,
    ) -> Result<Applied, ApplyError> {
        let (member, receipt) = (&task.member, task.receipt.as_ref());
        let live = live.ok_or(ApplyError::NothingToSetFieldsOn)?;
        let manager = self.target.owner.fields_manager();
        let applied = receipt.filter(|receipt| receipt.content == member.digest.fingerprint());
        if applied.is_some_and(|receipt| receipt.fields == managed::fingerprint(&live, &manager)) {
            return Ok(Applied {
                action: None,
                guest: true,
                before: Some(live.clone()),
                after: live,
            });
        }
        body["metadata"]["uid"] = live["metadata"]["uid"].clone();
        let send = |force| {
            self.target.api.patch(
                address,
                PatchKind::Apply { force },
                &manager,
                &body,
                dry_run,
            )
        };
        let after = match send(false).await {
            Err(error) if let Refusal::FieldConflicts(conflicts) = error.refusal() => {
                self.check_may_take(conflicts, applied.is_some())?;
                send(true).await?
            }
            answer => answer?,
        };
        Ok(Applied {
            action: Some(ChangeAction::Update),
            guest: true,
            before: Some(live),
            after,
        })
    }

    fn check_may_take(
        &self,
        mut conflicts: Vec<FieldConflict>,
        was_applied: bool,
    ) -> Result<(), ApplyError> {
        // Those are from when the object was this bundle's member.
        conflicts.retain(|conflict| conflict.manager != self.target.owner.manager);
        let held =
            Vec::from_iter(conflicts.iter().map(|FieldConflict { field, manager }| {
                format!("{field}: conflict with {manager:?}")
            }))
            .join(", ");
        if conflicts
            .iter()
            .any(|conflict| conflict.manager.starts_with(marks::PRODUCT))
        {
            return Err(ApplyError::Conflict(format!(
                "another bundle sets {held}; drop the field from one of the two"
            )));
        }
        if !conflicts.is_empty() && !was_applied && self.spec.adopt == Adopt::Never {
            return Err(ApplyError::Conflict(format!(
                "{held}; set spec.adopt to Unowned to take the field"
            )));
        }
        Ok(())
    }
}
