//! `import`: the bundle for something that another tool manages.

mod helm;
mod passwords;

use super::{Connection, Outcome};

/// Print the bundle that takes over from another tool.
#[derive(clap::Args)]
pub struct Import {
    #[command(subcommand)]
    from: Tool,
}

#[derive(clap::Subcommand)]
enum Tool {
    Helm(helm::Helm),
}

impl Import {
    pub async fn run(self, connection: &Connection) -> Outcome {
        match self.from {
            Tool::Helm(command) => command.run(connection).await,
        }
    }
}
