//! Desired + observed → steps. No I/O; the time is an argument.

mod claim;
mod conflicting_fields;
pub mod history;
mod ledger;
mod need;
mod observed;
mod order;
mod prune;

pub use claim::{Claim, claim, is_former_applier};
pub use conflicting_fields::{
    Cause, MANAGER as CLEARING_MANAGER, clear_conflicting_fields, is_immutability,
};
pub use history::{Entry, Rejection};
pub use ledger::{Inventory, Ledger, Receipt, Stored};
pub use need::{Need, health_of, need};
pub use observed::{MANUAL_MANAGERS, Observed, Replicas, Seen};
pub use order::{Step, Wave};
pub use prune::{Removal, hold, is_kept_kind, prunable, removals};
