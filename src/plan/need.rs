//! What one member needs, judged from its receipt and the watch alone.

use super::{Observed, Receipt};
use crate::{
    api::HealthState,
    health::Health,
    manifest::{ApplyMode, Member},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Nothing,
    /// This content has not been applied yet.
    Apply,
    /// It looks applied, but no receipt says so. A dry run tells.
    Verify,
    /// It is someone else's, so no watch on members covers it.
    Visit,
    /// It was applied, and has been changed since.
    Restore,
    /// It was applied, and has been deleted or stripped of its labels.
    Recreate,
}

/// `receipt` is the one for the member's present content.
pub fn need(member: &Member, observed: Option<&Observed>, receipt: Option<&Receipt>) -> Need {
    let current = observed.filter(|observed| observed.content == Some(member.digest));
    let Some(receipt) = receipt else {
        return if current.is_some_and(|observed| observed.fields.is_some()) {
            Need::Verify
        } else {
            Need::Apply
        };
    };
    match observed {
        _ if receipt.guest => Need::Visit,
        _ if receipt.outcome.is_some() && current.is_none() => Need::Nothing,
        None => Need::Recreate,
        Some(observed) if observed.deleting || member.directives.mode == ApplyMode::IfAbsent => {
            Need::Nothing
        }
        Some(observed) if current.is_none() || observed.fields != receipt.fields => Need::Restore,
        Some(observed) if observed.uid_fingerprint() != receipt.uid => Need::Verify,
        Some(_) => Need::Nothing,
    }
}

pub fn health_of(observed: Option<&Observed>, receipt: Option<&Receipt>) -> Health {
    match (observed, receipt) {
        (
            _,
            Some(Receipt {
                outcome: Some(outcome),
                ..
            }),
        ) => outcome.clone(),
        (_, Some(Receipt { guest: true, .. })) => Health::HEALTHY,
        (Some(observed), Some(_)) => observed.health.clone(),
        (Some(_), None) => Health::progressing("its new content is not applied yet"),
        (None, Some(_)) => Health::new(
            HealthState::Missing,
            "it was deleted, or has lost this bundle's labels",
        ),
        (None, None) => Health::new(HealthState::Missing, "it is not created yet"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn drift_is_read_from_fingerprints() {
        let member = Member::new(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}),
            String::new(),
        )
        .unwrap();
        let live = Observed {
            content: Some(member.digest),
            fields: Some(1),
            ..Observed::default()
        };
        let receipt = Receipt {
            uid: live.uid_fingerprint(),
            fields: Some(1),
            ..Receipt::default()
        };
        let finished = Receipt {
            outcome: Some(Health::HEALTHY),
            ..receipt.clone()
        };
        assert_eq!(need(&member, None, None), Need::Apply);
        assert_eq!(need(&member, Some(&live), None), Need::Verify);
        assert_eq!(need(&member, Some(&live), Some(&receipt)), Need::Nothing);
        assert_eq!(
            need(
                &member,
                Some(&Observed {
                    fields: Some(2),
                    ..live
                }),
                Some(&receipt)
            ),
            Need::Restore
        );
        assert_eq!(need(&member, None, Some(&receipt)), Need::Recreate);
        assert_eq!(need(&member, None, Some(&finished)), Need::Nothing);
    }
}
