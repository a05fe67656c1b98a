//! How concurrent work is queued and supervised.

mod queue;
mod supervisor;

pub use queue::FairQueue;
pub use supervisor::{first_death, spawn_vital, spawn_vital_until_done};
