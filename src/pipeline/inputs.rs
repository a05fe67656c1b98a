//! Collects everything that a render depends on.

use super::{
    Request,
    values::{self, Values},
};
use crate::{
    api::{Digest, Failure, Helm, NameRef, Reason, Source},
    cluster::{Address, Kind, Reader},
    manifest::{Mask, ObjectId},
    plan::Stored,
    render::{Layout, Tree},
    source::{self, Credentials, Fetched, Order, Want},
};
use serde_json::{Value, json};
use std::sync::Arc;

pub struct Inputs {
    pub sources: Vec<SourceInputs>,
    /// For Jinja.
    pub values: Values,
    pub mask: Mask,
    /// Equal inputs are never rendered twice.
    pub digest: Digest,
    /// What release 0.1.0 made of them, where it missed nulls.
    former_digest: Option<Digest>,
}

pub struct SourceInputs {
    pub fetched: Fetched,
    /// For Helm.
    pub values: Values,
    /// One for each of `helm.repositories`.
    pub logins: Vec<Credentials>,
}

impl Inputs {
    pub fn are_those_of(&self, stored: &Stored) -> bool {
        stored.inputs == self.digest
            || stored.releases.is_none() && Some(stored.inputs) == self.former_digest
    }

    /// Whether they can be rendered, or only compared.
    pub fn has_files(&self) -> bool {
        self.sources
            .iter()
            .all(|source| source.fetched.tree.is_some())
    }
}

pub struct Gatherer<'a> {
    pub request: &'a Request<'a>,
    pub reader: &'a mut Reader,
}

impl Gatherer<'_> {
    pub async fn gather(&mut self, want: Want) -> Result<Inputs, Failure> {
        let spec = &self.request.bundle.spec;
        if (spec.values.is_some() || !spec.values_from.is_empty())
            && spec.sources.iter().all(|source| source.jinja.is_none())
        {
            let remedy = "add `jinja: {}` to a source, or move them under a source's `helm`";
            return Err(Failure::permanent(
                Reason::InvalidSpec,
                format!(
                    "spec.values and spec.valuesFrom are for Jinja, which no source uses; {remedy}"
                ),
            ));
        }
        let (mut mask, mut sources, mut digests) = (
            Mask::default(),
            Vec::new(),
            vec![self.request.bundle.content],
        );
        let values = values::collect(self, &spec.values_from, spec.values.as_ref(), &mut mask)
            .await
            .map_err(|failure| failure.at("spec.valuesFrom"))?;
        for (index, source) in spec.sources.iter().enumerate() {
            let inputs = self
                .gather_source(source, index, want, &mut mask)
                .await
                .map_err(|failure| failure.at(source.label(index)))?;
            digests.extend([inputs.fetched.digest, inputs.values.digest]);
            sources.push(inputs);
        }
        digests.push(values.digest);
        let of_sources = sources
            .iter()
            .flat_map(|source| [source.fetched.digest, source.values.former_digest]);
        let former = [self.request.bundle.content]
            .into_iter()
            .chain(of_sources)
            .chain([values.digest]);
        Ok(Inputs {
            former_digest: self
                .request
                .bundle
                .restored_nulls
                .map(|_| Digest::of(former)),
            sources,
            values,
            mask,
            digest: Digest::of(digests),
        })
    }

    async fn gather_source(
        &mut self,
        source: &Source,
        index: usize,
        want: Want,
        mask: &mut Mask,
    ) -> Result<SourceInputs, Failure> {
        let no_options = Helm::default();
        let options = source.helm.as_ref().unwrap_or(&no_options);
        let fetched = self.fetch(source, index, want).await?;
        let values =
            values::collect(self, &options.values_from, options.values.as_ref(), mask).await?;
        let mut logins = Vec::new();
        for repository in &options.repositories {
            logins.push(self.credentials(repository.secret_ref.as_ref()).await?);
        }
        Ok(SourceInputs {
            fetched,
            values,
            logins,
        })
    }

    async fn credentials(&mut self, secret: Option<&NameRef>) -> Result<Credentials, Failure> {
        match secret {
            Some(secret) => Ok(Credentials::of(
                &self.require(&Kind::secrets(), &secret.name).await?,
            )),
            None => Ok(Credentials::default()),
        }
    }

    async fn fetch(
        &mut self,
        source: &Source,
        index: usize,
        want: Want,
    ) -> Result<Fetched, Failure> {
        if let Some(remote) = source.remote() {
            let credentials = self.credentials(remote.secret_ref()).await?;
            let usage = Digest::of([json!([
                source.path,
                source.releases,
                source.kustomize,
                source.jinja,
                source.helm.as_ref().map(|helm| &helm.values_files)
            ])
            .to_string()]);
            let namespace = &self.request.bundle.key.namespace;
            let order = Order {
                namespace,
                source,
                credentials: &credentials,
                want,
                usage,
                digest_of: Layout::digest,
            };
            return self.request.fetch(order, &source.label(index)).await;
        }
        let keyed = source
            .config_map
            .as_ref()
            .map(|origin| (Kind::config_maps(), origin))
            .or(source
                .secret
                .as_ref()
                .map(|origin| (Kind::secrets(), origin)));
        let tree = match keyed {
            Some((kind, origin)) => {
                let (mut objects, name, keys) = (Vec::new(), &origin.name, origin.keys.clone());
                for name in origin.names() {
                    objects.push(self.require(&kind, name).await?);
                }
                self.request
                    .queues
                    .parse(&self.request.bundle.key.namespace, 0, move || {
                        source::tree_of_keys(&objects, &keys)
                    })
                    .await
                    .map_err(|failure| failure.at(format!("{} {name}", kind.id)))?
            }
            None => {
                let mut tree = Tree::default();
                tree.picked = true;
                tree.insert("inline", source.inline.clone().unwrap_or_default().into())
                    .map(|()| tree)?
            }
        };
        let digest = Layout::digest(&tree, source);
        Ok(Fetched {
            tree: Some(Arc::new(tree)),
            revision: digest.into(),
            digest,
        })
    }

    async fn require(&mut self, kind: &Arc<Kind>, name: &str) -> Result<Value, Failure> {
        self.read(kind, name)
            .await?
            .ok_or_else(|| self.missing(kind, name))
    }

    pub(super) fn missing(&self, kind: &Kind, name: &str) -> Failure {
        Failure::waiting(
            Reason::SourceUnavailable,
            format!(
                "{} {}/{name} does not exist; create it, or correct the name",
                kind.id.kind, self.request.bundle.key.namespace
            ),
        )
    }

    pub(super) async fn read(
        &mut self,
        kind: &Arc<Kind>,
        name: &str,
    ) -> Result<Option<Value>, Failure> {
        let address = Address::all(kind, Some(&self.request.bundle.key.namespace)).named(name);
        if let Some(object) = self
            .request
            .beside
            .iter()
            .find(|object| ObjectId::of(object) == address.id())
        {
            return Ok(Some(object.clone()));
        }
        let home = self.request.home.ok_or_else(|| {
            Failure::permanent(
                Reason::SourceUnavailable,
                format!("reading {} takes a cluster", address.id()),
            )
        })?;
        let _turn = self
            .request
            .queues
            .reads
            .turn(&self.request.bundle.key.namespace)
            .await;
        self.reader
            .read(home, &address)
            .await
            .map_err(|error| error.failure(Reason::SourceUnavailable))
    }
}
