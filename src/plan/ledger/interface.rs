//! What the bundle has told others: its conditions, its gates and its status updates.

use super::Ledger;
use crate::api::{BundleStatus, Fingerprint};

impl Ledger {
    /// Gives the types that have left the spec. Each is remembered until it has left the status too.
    pub fn declare_conditions(&mut self, types: &[String], status: &BundleStatus) -> Vec<String> {
        let is_retired = |kind: &&String| !types.contains(kind) && status.condition(kind).is_some();
        let retired = Vec::from_iter(self.declared.iter().filter(is_retired).cloned());
        self.declared = [types, &retired].concat();
        retired
    }

    /// Gives the former gates that are still in the status.
    pub fn declare_gates(&mut self, gates: &[String], status: &BundleStatus) -> Vec<String> {
        self.gates.retain(|gate| status.condition(gate).is_some());
        self.gates.extend(gates.iter().cloned());
        self.gates
            .iter()
            .filter(|gate| !gates.contains(gate))
            .cloned()
            .collect()
    }

    /// The remark of a status update, if the update was made under the revision in force.
    pub fn status_write(&self, key: Fingerprint) -> Option<&Option<String>> {
        self.status_writes.get(&key)
    }

    pub fn note_status_write(&mut self, key: Fingerprint, remark: Option<String>) {
        self.status_writes.insert(key, remark);
    }

    pub fn keep_status_writes(&mut self, keys: &[Fingerprint]) {
        self.status_writes.retain(|key, _| keys.contains(key));
    }
}
