//! Files → objects. The only I/O is that of child processes.

mod allowance;
mod confine;
mod finish;
pub mod helm;
mod helmignore;
pub mod jinja;
pub mod kustomize;
mod layout;
mod managed_by;
mod merge;
mod metadata;
mod normalize;
mod patch;
mod pods;
mod sandbox;
mod secrets;
mod tree;

pub use allowance::Allowance;
pub use confine::run_if_child;
pub use finish::{Finished, Shape, finish};
pub use helmignore::chart_files;
pub use layout::{Layout, Renderer};
pub use metadata::{Dependency, MAX_NESTING, Metadata};
pub use sandbox::{ProgramError, Reach, Sandbox};
pub use secrets::secrets_in;
pub use tree::{MAX_FILES, Tree, TreeError};
