//! What the controller and the plugin share, so that they cannot disagree: spec → files → revision,
//! and the dry runs of what that revision would change.

mod chart;
mod inputs;
mod pace;
mod preflight;
mod queues;
mod render;
mod resolve;
mod resolver;
mod values;

pub use chart::LiveRelease;
pub use preflight::preflight;
pub use queues::Queues;
pub use resolve::{Freshness, Request, resolve};
pub use resolver::{Question, Resolver};
