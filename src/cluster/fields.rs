//! `apply: Fields`: sets some fields of an object that is someone else's.

use super::{Address, Applier, ApplyError, Attempt, Outcome, PatchKind};
use crate::{
    api::{Adopt, ChangeAction, marks},
    manifest::managed,
};
use serde_json::Value;

impl Applier<'_> {
    pub(super) async fn set_fields(
        &self,
        attempt: Attempt<'_>,
        address: &Address,
        mut body: Value,
        live: Option<Value>,
    ) -> Result<Outcome, ApplyError> {
        let Attempt {
            member,
            receipt,
            dry_run,
            ..
        } = attempt;
        let live = live.ok_or(ApplyError::NothingToSetFieldsOn)?;
        let manager = self.target.owner.fields_manager();
        let applied = receipt.filter(|receipt| receipt.content == member.digest.fingerprint());
        if applied.is_some_and(|receipt| receipt.fields == managed::fingerprint(&live, &manager)) {
            return Ok(Outcome {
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
            Err(error) if error.is(409) && !error.causes().is_empty() => {
                let held = Vec::from_iter(
                    error
                        .causes()
                        .iter()
                        .map(|cause| format!("{}: {}", cause.field, cause.message)),
                )
                .join(", ");
                let own = &self.target.owner.manager;
                if held
                    .replace(own, "")
                    .contains(&format!("\"{}", marks::PRODUCT))
                {
                    return Err(ApplyError::Conflict(format!(
                        "another bundle sets {held}; drop the field from one of the two"
                    )));
                }
                if applied.is_none()
                    && self.spec.adopt == Adopt::Never
                    && error
                        .causes()
                        .iter()
                        .any(|cause| !cause.message.contains(own))
                {
                    return Err(ApplyError::Conflict(format!(
                        "{held}; set spec.adopt to Unowned to take the field"
                    )));
                }
                send(true).await?
            }
            answer => answer?,
        };
        Ok(Outcome {
            action: Some(ChangeAction::Update),
            guest: true,
            before: Some(live),
            after,
        })
    }
}
