//! Objects that the spec refers to.

use super::pass::Pass;
use crate::{
    api::{Failure, ObjectRef, Reason, Retry},
    cluster::Address,
    manifest::ObjectId,
};
use serde_json::Value;
use std::time::Duration;

/// For failures that no watch ends, such as a missing right.
pub const RECHECK: Duration = Duration::from_secs(10);

impl Pass<'_> {
    /// Reads an object that the spec names, as the bundle, and wakes the worker when it changes.
    pub async fn read_reference(
        &mut self,
        (api_version, kind): (&str, &str),
        namespace: &str,
        name: &str,
        at_home: bool,
        reason: Reason,
    ) -> Result<(ObjectId, Option<Value>), Failure> {
        let (target, reader) = (
            if at_home { &self.home } else { &self.target },
            &mut self.session.references,
        );
        let result = async {
            let address = Address::all(
                &target
                    .cluster
                    .kinds
                    .require(api_version, kind, reason)
                    .await?,
                Some(namespace),
            )
            .named(name);
            let object = reader
                .read(target, &address)
                .await
                .map_err(|error| error.failure(reason).at(address.id()))?;
            Ok((address.id(), object))
        };
        result.await.inspect_err(|failure: &Failure| {
            self.wake_in(if failure.retry == Retry::Soon {
                RECHECK
            } else {
                RECHECK * 6
            })
        })
    }

    pub async fn read_object(
        &mut self,
        reference: &ObjectRef,
        reason: Reason,
    ) -> Result<(ObjectId, Value), Failure> {
        let namespace = reference
            .namespace
            .clone()
            .unwrap_or_else(|| self.bundle.key.namespace.clone());
        let (id, object) = self
            .read_reference(
                (&reference.api_version, &reference.kind),
                &namespace,
                &reference.name,
                false,
                reason,
            )
            .await?;
        let missing = || {
            Failure::waiting(
                reason,
                format!("{id} does not exist; create it, or correct the reference"),
            )
        };
        Ok((id.clone(), object.ok_or_else(missing)?))
    }
}
