//! A bundle in its cluster, as the user sees it through the controller's own code.

use super::{Connection, Error, input::Given, output::harmless};
use crate::{
    api::{Bundle, Digest, Failure, Owner, Reason},
    cluster::{Reader, Remotes, Storage, Target, View},
    manifest::{Operation, Revision},
    pipeline::{Freshness, Queues, Request, resolve},
    plan::{Catalog, Destination, Inventory, Ledger, Proposal, Seen},
    source::Network,
};
use std::{sync::Arc, time::Instant};

pub struct Snapshot {
    pub given: Given,
    pub home: Target,
    pub target: Target,
    pub ledger: Ledger,
    destination: Destination,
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
            Ok((ledger, _)) => ledger,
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
            ledger.cover_annotations_of(&live);
            pin = pin.or(live.spec.rollback.to_revision);
        }
        // No command of a kubeconfig from the cluster is run on the user's machine.
        let (network, timeout, home_id) = (
            Network::unrestricted(),
            connection.api().timeout(),
            tokio::sync::OnceCell::new_with(ledger.home().cloned()),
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
            destination: target.destination(),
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
            .rejected()
            .is_some_and(|rejected| rejected.stored.revision == revision.digest)
        {
            eprintln!(
                "warning: this revision was rolled back, and is not tried again until a reconcile is requested"
            );
        }
        Ok(revision)
    }

    pub async fn load(&self, revision: Digest) -> Result<Arc<Revision>, Failure> {
        let storage = Storage {
            api: &self.home.api,
            key: self.given.bundle.key.clone(),
        };
        let parts = self.ledger.parts_of(revision).unwrap_or(1);
        Ok(Arc::new(storage.load(revision, parts).await?))
    }

    /// The live members, wherever the ledger or the revision says that some may be.
    pub async fn observe(&self, revision: &Revision) -> Result<Seen, Failure> {
        let mut inventory = self.ledger.inventory().clone();
        if !inventory.kinds.is_empty() {
            inventory.extend(Inventory::of(revision));
        }
        let observed = View::default().observe(&self.target, &inventory).await;
        observed.check_readable()?;
        Ok(observed.seen)
    }

    pub fn proposal<'a>(&'a self, revision: &'a Revision, seen: &'a Seen) -> Proposal<'a> {
        Proposal {
            bundle: &self.given.bundle,
            destination: &self.destination,
            operation: match self.pin {
                _ if self.ledger.has_moved(&self.destination) => Operation::Install,
                Some(_) => Operation::Rollback,
                None => self.ledger.next_operation(),
            },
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
            .load(snapshot.ledger.pinned(pin)?.stored.revision)
            .await;
    }
    let request = Request {
        bundle: &given.bundle,
        home: snapshot.map(|snapshot| &snapshot.home),
        cluster: snapshot.map(|snapshot| &*snapshot.target.cluster),
        storage: snapshot.map(|snapshot| &snapshot.home.api),
        beside: &given.beside,
        catalog: &snapshot
            .map(|snapshot| Catalog::of(&snapshot.ledger))
            .unwrap_or_default(),
        freshness: Freshness::Since(Instant::now()),
        queues: &Queues::new(Network::unrestricted(), 4),
        fetching: &Default::default(),
    };
    Ok(resolve(&request, &mut Reader::default()).await?.revision)
}
