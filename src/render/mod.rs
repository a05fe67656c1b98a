//! Files → objects. The only I/O is that of child processes.

mod allowance;
mod confine;
mod finish;
pub mod helm;
pub mod jinja;
pub mod kustomize;
mod layout;
mod normalize;
mod patch;
mod pods;
mod sandbox;
mod tree;

pub use allowance::Allowance;
pub use confine::run_if_child;
pub use finish::{Shape, finish};
pub use layout::{Layout, Renderer};
pub use sandbox::{ProgramError, Sandbox};
pub use tree::{MAX_FILES, Tree, TreeError};
