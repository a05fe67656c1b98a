//! A bundle in its cluster, as the user sees it through the controller's own code.

use super::{Connection, Error, input::Given, output::harmless};
use crate::{
    api::{Bundle, Digest, Failure, Owner, Reason},
    cluster::{Reader, Remotes, Storage, Target, View},
    manifest::Revision,
    pipeline::{Gatherer, Proposal, Render},
    plan::{Inventory, Ledger, Seen, history},
    source::{Fetcher, Network, Want},
};
use std::{sync::Arc, time::Instant};

pub struct Snapshot {
    pub given: Given,
    pub home: Target,
    pub target: Target,
    pub ledger: Ledger,
    /// From the file or, since an apply leaves it in place, from the cluster.
    pin: Option<String>,
}

impl Snapshot {
    pub async fn of_live(connection: &Connection, name: &str) -> Result<Self, Error> {
        Self::open(
            connection,
            Given {
                bundle: Arc::new(connection.bundle(name).await?),
                beside: Arc::default(),
            },
        )
        .await
    }

    pub async fn open(connection: &Connection, given: Given) -> Result<Self, Error> {
        let key = &given.bundle.key;
        let home = Target {
            cluster: connection.cluster.clone(),
            api: connection.api().clone(),
            owner: Owner::new(key, None),
            remote_id: None,
        };
        let mut ledger = match (Storage {
            api: connection.api(),
            key: key.clone(),
        })
        .open()
        .await
        {
            Ok(books) => books.ledger,
            Err(failure) if failure.reason == Reason::ClusterUnreachable => {
                return Err(failure.into());
            }
            Err(failure) => {
                eprintln!(
                    "warning: going on without the bundle's stored revisions: {}",
                    harmless(&failure.message)
                );
                Ledger::default()
            }
        };
        let mut pin = given.bundle.spec.rollback.to_revision.clone();
        if let Ok(Some(live)) = connection
            .api()
            .get::<Bundle>(&Connection::address_of(key))
            .await
        {
            ledger.inventory.extend(Inventory::from_annotations(&live));
            pin = pin.or(live.spec.rollback.to_revision);
        }
        // No command of a kubeconfig from the cluster is run on the user's machine.
        let (network, timeout, home_id) = (
            Network::unrestricted(),
            connection.api().timeout(),
            tokio::sync::OnceCell::new_with(ledger.home.clone()),
        );
        let remotes = Remotes {
            network,
            exec_rules: Vec::new(),
            timeout,
            watching: None,
            home_id,
            open: Default::default(),
        };
        let target = remotes
            .target(&given.bundle, &home, &mut Reader::default())
            .await?;
        Ok(Self {
            given,
            target,
            home,
            ledger,
            pin,
        })
    }

    /// The revision that the controller would go for: a stored one where the inputs are the same.
    pub async fn desired(&self) -> Result<Arc<Revision>, Failure> {
        let revision = desired(&self.given, Some(self)).await?;
        if self
            .ledger
            .rejected
            .as_ref()
            .is_some_and(|rejected| rejected.stored.revision == revision.digest)
        {
            eprintln!(
                "warning: this revision was rolled back, and is not tried again until a reconcile is requested"
            );
        }
        Ok(revision.on(self.ledger.occasion_for(revision.digest)))
    }

    pub async fn load(&self, revision: Digest) -> Result<Arc<Revision>, Failure> {
        let storage = Storage {
            api: &self.home.api,
            key: self.given.bundle.key.clone(),
        };
        let loaded = storage.load(&self.ledger, revision).await?;
        Ok(Arc::new(loaded).on(self.ledger.occasion_for(revision)))
    }

    /// The live members, wherever the ledger or the revision says that some may be.
    pub async fn look(&self, revision: &Revision) -> Result<Seen, Failure> {
        let mut inventory = self.ledger.inventory.clone();
        if !inventory.kinds.is_empty() {
            inventory.extend(Inventory::of(revision));
        }
        let sight = View::default().look(&self.target, &inventory).await;
        sight.blind.into_values().next().map_or(Ok(sight.seen), Err)
    }

    pub fn proposal<'a>(&'a self, revision: &'a Revision, seen: &'a Seen) -> Proposal<'a> {
        Proposal {
            bundle: &self.given.bundle,
            target: &self.target,
            revision,
            ledger: &self.ledger,
            seen,
        }
    }
}

/// With no snapshot, no cluster is asked anything.
pub async fn desired(given: &Given, snapshot: Option<&Snapshot>) -> Result<Arc<Revision>, Failure> {
    if let Some(snapshot) = snapshot
        && let Some(pin) = &snapshot.pin
    {
        eprintln!(
            "warning: the bundle is pinned to revision {pin}, so its sources have no effect; see `kubectl bundle rollback --unpin`"
        );
        return snapshot
            .load(
                history::pinned(&snapshot.ledger.history, pin)?
                    .stored
                    .revision,
            )
            .await;
    }
    let fetcher = Fetcher::new(Network::unrestricted());
    let home = snapshot.map(|snapshot| &snapshot.home);
    let mut gatherer = Gatherer {
        bundle: &given.bundle,
        home,
        beside: &given.beside,
        reader: &mut Reader::default(),
        fetcher: &fetcher,
    };
    let inputs = gatherer
        .gather(Want {
            since: Instant::now(),
            files: true,
        })
        .await?;
    if let Some(snapshot) = snapshot
        && let Some(stored) = snapshot
            .ledger
            .stored()
            .find(|stored| stored.inputs == inputs.digest)
        && let Ok(revision) = snapshot.load(stored.revision).await
    {
        return Ok(revision);
    }
    let is_upgrade = snapshot.is_some_and(|snapshot| snapshot.ledger.last_applied.is_some());
    let render = Render {
        bundle: &given.bundle,
        cluster: snapshot.map(|snapshot| &*snapshot.target.cluster),
        is_upgrade,
    };
    Ok(Arc::new(render.run(inputs).await?.0))
}
