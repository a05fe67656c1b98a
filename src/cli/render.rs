//! `render`.

use super::{
    Connection, DONE, Error, Outcome,
    connection::Flags,
    input::{BundleFiles, Given},
    output::Output,
    snapshot::{self, Snapshot},
};
use crate::{api::Owner, manifest::Revision, plan::in_order};
use std::sync::Arc;

/// Print the objects that the controller would apply.
#[derive(clap::Args)]
pub struct Render {
    #[command(flatten)]
    files: Rendering,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Rendering {
    #[command(flatten)]
    files: BundleFiles,
    /// Ask no cluster. Without this, one is asked where it answers: for scopes of kinds, and what charts may ask.
    #[arg(long)]
    offline: bool,
}

pub struct Rendered {
    pub given: Given,
    pub revision: Arc<Revision>,
    pub snapshot: Option<Snapshot>,
}

impl Rendering {
    pub async fn run(&self, flags: &Flags) -> Result<Vec<Rendered>, Error> {
        let configured = Connection::open(flags).await.ok();
        let bundles = self.files.read(&flags.namespace_of(configured.as_ref()))?;
        let connection = match configured.filter(|_| !self.offline) {
            Some(connection) if connection.answers().await => Some(connection),
            Some(_) => {
                eprintln!("warning: the cluster does not answer, so this is rendered without it");
                None
            }
            None => None,
        };
        let mut all = Vec::new();
        for given in bundles {
            let snapshot = match &connection {
                Some(connection) => Some(Snapshot::open(connection, given.clone()).await?),
                None => None,
            };
            let revision = snapshot::desired(&given, snapshot.as_ref())
                .await
                .map_err(|failure| failure.at(format!("bundle {}", given.bundle.key.name)))?;
            all.push(Rendered {
                given,
                revision,
                snapshot,
            });
        }
        Ok(all)
    }
}

impl Render {
    pub async fn run(self, flags: &Flags) -> Outcome {
        let mut objects = Vec::new();
        for Rendered {
            given,
            revision,
            snapshot,
        } in self.files.run(flags).await?
        {
            let owner = snapshot.map_or_else(
                || Owner::new(&given.bundle.key, None),
                |snapshot| snapshot.target.owner,
            );
            objects.extend(
                in_order(&revision)
                    .iter()
                    .map(|member| member.marked(&owner)),
            );
        }
        self.output.manifests(&objects);
        DONE
    }
}
