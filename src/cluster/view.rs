//! One bundle's view of its members: from shared watches where there may be some, else from lists of its own.

use super::{
    Address, ApiError, MemberIndex, Query, Target,
    members::Store,
    watch::{Scope, Sink, State, Watch},
};
use crate::{
    api::{Failure, Reason, marks},
    manifest::{GroupKind, ObjectId},
    plan::{Inventory, Observed, Seen},
};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

#[derive(Default)]
pub struct View {
    watches: HashMap<Scope, Arc<Watch<Store>>>,
    /// The watches were running before this shard took the bundle on, and have passed its members over.
    pub joined_late: bool,
}

#[derive(Default)]
pub struct Sight {
    pub seen: Seen,
    /// Jobs and pods as they were when they ended, since the last look.
    pub endings: Seen,
    /// Kinds of which nothing certain is known.
    pub blind: BTreeMap<GroupKind, Failure>,
    /// Kinds that no watch covers.
    pub polled: BTreeSet<GroupKind>,
}

impl View {
    /// Starts and stops watches to fit the inventory, and reads them.
    pub async fn look(&mut self, target: &Target, inventory: &Inventory) -> Sight {
        let mut sight = Sight::default();
        self.fit(inventory);
        for kind in &inventory.kinds {
            if let Err(error) = self.look_at(target, kind, inventory, &mut sight).await {
                sight.blind.insert(
                    kind.clone(),
                    error
                        .failure(Reason::ClusterUnreachable)
                        .at(format!("reading {kind}")),
                );
            }
        }
        // Anyone can put our marks on an object in a namespace of their own.
        sight.seen.retain(|id, _| {
            id.namespace
                .as_ref()
                .is_none_or(|name| inventory.namespaces.contains(name))
        });
        self.joined_late &= !sight.blind.is_empty();
        sight
    }

    /// Lets go of the watches that the inventory no longer needs.
    pub fn fit(&mut self, inventory: &Inventory) {
        self.watches.retain(|(kind, namespace), _| {
            inventory.kinds.contains(kind)
                && namespace
                    .as_ref()
                    .is_none_or(|name| inventory.namespaces.contains(name))
        });
    }

    async fn look_at(
        &mut self,
        target: &Target,
        id: &GroupKind,
        inventory: &Inventory,
        sight: &mut Sight,
    ) -> Result<(), ApiError> {
        let Some(kind) = target.cluster.kinds.any(id).await? else {
            self.watches.retain(|(kind, _), _| kind != id);
            return Ok(());
        };
        let is_wide = !kind.namespaced
            || target
                .cluster
                .watches
                .as_ref()
                .is_some_and(|watches| !watches.by_namespace);
        if is_wide
            && self
                .read_watch(target, &Address::all(&kind, None), sight)
                .await?
        {
            return Ok(());
        }
        for address in addresses(&kind, &inventory.namespaces) {
            if !kind.namespaced || !self.read_watch(target, &address, sight).await? {
                let store = Store::new(id, MemberIndex::new(false));
                list_members(&target.api, target, &address, |object| {
                    store.learn(&object, true)
                })
                .await?;
                store.read(&target.owner.set_id, &mut sight.seen, &mut sight.endings);
                sight.polled.insert(id.clone());
            }
        }
        Ok(())
    }

    /// Says whether a watch covers the address.
    async fn read_watch(
        &mut self,
        target: &Target,
        address: &Address,
        sight: &mut Sight,
    ) -> Result<bool, ApiError> {
        let Some(watches) = &target.cluster.watches else {
            return Ok(false);
        };
        let scope = (address.kind.id.clone(), address.namespace.clone());
        let watch = watches.members.hold(&target.cluster, &scope, || {
            Store::new(&scope.0, watches.index.clone())
        });
        self.watches.insert(scope, watch.clone());
        let state = watch.state().await;
        if matches!(state, State::Denied) {
            return Ok(false);
        }
        if self.joined_late && watches.index.is_shard {
            list_members(&target.cluster.api, target, address, |object| {
                watch.sink.learn(&object, true)
            })
            .await?;
        }
        watch
            .sink
            .read(&target.owner.set_id, &mut sight.seen, &mut sight.endings);
        if let State::Failing(error) = state {
            Err(error)
        } else {
            Ok(true)
        }
    }

    fn stores(&self, id: &ObjectId) -> impl Iterator<Item = &Arc<Store>> {
        let scopes = [Some(None), id.namespace.clone().map(Some)]
            .into_iter()
            .flatten();
        scopes
            .filter_map(|namespace| self.watches.get(&(id.kind.clone(), namespace)))
            .map(|watch| &watch.sink)
    }

    /// Takes in the answer to a request of ours.
    pub fn learn(&self, sight: &mut Sight, id: &ObjectId, object: &Value) -> Arc<Observed> {
        self.stores(id).for_each(|store| store.learn(object, false));
        let observed = Arc::new(Observed::of(&id.kind, object));
        sight.seen.insert(id.clone(), observed.clone());
        observed
    }

    pub fn forget(&self, sight: &mut Sight, id: &ObjectId) {
        if let Some(observed) = sight.seen.remove(id) {
            self.stores(id)
                .for_each(|store| store.forget(id, &observed.version));
        }
    }

    /// Whether a consistent read finds no member of the kind in those namespaces, nor, with `or_cluster`, outside any.
    pub async fn is_vacant(
        &self,
        target: &Target,
        id: &GroupKind,
        namespaces: &BTreeSet<String>,
        or_cluster: bool,
    ) -> Result<bool, ApiError> {
        let Some(kind) = target
            .cluster
            .kinds
            .any(id)
            .await?
            .filter(|kind| kind.namespaced || or_cluster)
        else {
            return Ok(true);
        };
        let mut vacant = true;
        for address in addresses(&kind, namespaces) {
            let is_watched = self.watches.iter().any(|((kind, namespace), watch)| {
                kind == id
                    && (namespace.is_none() || *namespace == address.namespace)
                    && !watch.is_denied()
            });
            let api = if is_watched {
                &target.cluster.api
            } else {
                &target.api
            };
            list_members(api, target, &address, |object| {
                vacant &= Observed::of(id, &object).fields.is_none()
            })
            .await?;
        }
        Ok(vacant)
    }
}

fn addresses(kind: &Arc<super::Kind>, namespaces: &BTreeSet<String>) -> Vec<Address> {
    if kind.namespaced {
        namespaces
            .iter()
            .map(|name| Address::all(kind, Some(name)))
            .collect()
    } else {
        vec![Address::all(kind, None)]
    }
}

async fn list_members(
    api: &super::Api,
    target: &Target,
    address: &Address,
    each: impl FnMut(Value),
) -> Result<(), ApiError> {
    let labels = format!("{}={}", marks::PART_OF, target.owner.set_id);
    let listed = api
        .list(
            address,
            Query {
                labels: &labels,
                ..Store::query(&address.kind)
            },
            each,
        )
        .await;
    if listed.as_ref().is_err_and(|error| error.is(404)) {
        target.cluster.kinds.forget(&address.kind);
    }
    listed.map(drop)
}
