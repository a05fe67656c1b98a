//! Desired + observed → steps. No I/O; the time is an argument.

mod claim;
pub mod history;
mod ledger;
mod need;
mod observed;
mod obstacle;
mod order;
mod prune;

pub use claim::{Claim, claim, is_former_applier};
pub use history::{Entry, Rejection};
pub use ledger::{Inventory, Ledger, Receipt, Stored};
pub use need::{Need, health_of, need};
pub use observed::{MANUAL_MANAGERS, Observed, Replicas, Seen};
pub use obstacle::{Cause, MANAGER as CLEARING_MANAGER, clear_obstacles, is_immutability};
pub use order::{Step, Wave};
pub use prune::{Removal, hold, is_kept_kind, prunable, removals};
