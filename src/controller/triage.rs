//! Decides, for one member, whether there is work to do now.

use super::{
    drift::{manual_fields, rival},
    pass::Pass,
    tend::Task,
};
use crate::{
    api::{DriftMode, Failure, Reason},
    manifest::{ApplyMode, Member},
    plan::{self, Need, Observed},
};

impl Pass<'_> {
    /// An error is an earlier failure whose retry is not due yet.
    pub async fn task_for<'m>(
        &mut self,
        member: &'m Member,
        audited: bool,
    ) -> Result<Option<Task<'m>>, Failure> {
        self.note_ending(member);
        let observed = self.sight.seen.get(&member.id).cloned();
        let rerun = self
            .session
            .memo
            .members
            .get(&member.id)
            .is_some_and(|trouble| trouble.rerun);
        let need = if rerun {
            Need::Apply
        } else {
            self.need_of(member, observed.as_deref(), audited)
        };
        if need == Need::Nothing {
            self.clear_trouble(member, observed.as_deref());
        }
        if !self.is_due(member, need).await || self.is_put_off(member, need, observed.as_deref())? {
            return Ok(None);
        }
        let receipt = self
            .session
            .books
            .ledger
            .receipts
            .get(&member.id.fingerprint())
            .cloned();
        Ok(Some(Task {
            member,
            need,
            observed,
            receipt,
            rerun,
        }))
    }

    /// What the plan says or, for a member that is in order by that, the sweep of manual fields or the audit.
    fn need_of(&self, member: &Member, observed: Option<&Observed>, audited: bool) -> Need {
        let need = plan::need(member, observed, self.session.books.ledger.receipt(member));
        let is_plain = need == Need::Nothing
            && member.directives.mode == ApplyMode::Own
            && !member.runs_once();
        let Some(observed) = observed.filter(|observed| is_plain && !observed.deleting) else {
            return need;
        };
        let drift = &self.bundle.spec.drift;
        let sweeps = drift.remove_manual_fields && drift.mode == DriftMode::Correct;
        if sweeps && !manual_fields(member, observed, drift).is_empty() {
            Need::Restore
        } else if audited {
            Need::Verify
        } else {
            need
        }
    }

    fn clear_trouble(&mut self, member: &Member, observed: Option<&Observed>) {
        if let Some(trouble) = self.session.memo.members.get_mut(&member.id) {
            trouble.backoff = Default::default();
            trouble.inspected.take_if(|(version, _)| {
                observed.is_none_or(|observed| observed.version != *version)
            });
        }
    }

    async fn is_due(&mut self, member: &Member, need: Need) -> bool {
        let ignores = self.bundle.spec.drift.mode == DriftMode::Ignore;
        let trouble = self.session.memo.members.get(&member.id);
        let is_owed =
            trouble.is_some_and(|trouble| trouble.revisit || trouble.backoff.last().is_some());
        match need {
            Need::Nothing => false,
            Need::Apply | Need::Verify => true,
            Need::Visit => {
                !ignores && (self.session.guests.follow(&self.target, &member.id).await || is_owed)
            }
            Need::Restore | Need::Recreate => {
                !ignores && !self.sight.blind.contains_key(&member.id.kind)
            }
        }
    }

    /// Whether this very drift has been looked at already, or a retry or a truce has yet to come due.
    fn is_put_off(
        &mut self,
        member: &Member,
        need: Need,
        observed: Option<&Observed>,
    ) -> Result<bool, Failure> {
        let Some(trouble) = self.session.memo.members.get_mut(&member.id) else {
            return Ok(false);
        };
        let version = observed.map_or("", |observed| &observed.version);
        let is_inspected = trouble
            .inspected
            .as_ref()
            .is_some_and(|(seen, _)| seen == version);
        if is_inspected && matches!(need, Need::Restore | Need::Recreate) {
            return Ok(true);
        }
        if let (Some(failure), due_at) =
            (trouble.backoff.pausing().cloned(), trouble.backoff.due_at())
        {
            self.wake_by(due_at);
            return Err(failure);
        }
        let Some(end) = trouble
            .strikes
            .and_then(|strikes| strikes.truce())
            .filter(|_| need != Need::Apply)
        else {
            return Ok(false);
        };
        trouble.revisit = true;
        self.wake_by(Some(end));
        let by = observed.and_then(rival).unwrap_or("another manager");
        let remedy = "so repairs are slowed; stop it, or list the fields in spec.drift.ignore";
        let message = format!("{by} keeps changing {}, {remedy}", member.id);
        self.contested
            .push(Failure::waiting(Reason::DriftContested, message));
        Ok(true)
    }
}
