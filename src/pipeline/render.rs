//! Inputs → a revision.

use super::{Queues, inputs::Inputs};
use crate::{
    api::{Bundle, Failure, Helm, Reason, Source, SourceStatus},
    cluster::Cluster,
    manifest::{Definition, Document, Documents, GroupKind, ReadError, Revision, yaml},
    render::{self, Layout, Renderer, Shape, Tree, helm, jinja, kustomize},
};
use bytes::Bytes;
use k8s_openapi::apimachinery::pkg::version::Info;
use serde_json::Value;
use std::{collections::HashMap, sync::Arc};

const MAX_LISTED_RELEASES: usize = 100;

pub struct Render<'a> {
    pub bundle: &'a Arc<Bundle>,
    /// Where the objects would go. Without one, only the built-in kinds' scopes are known.
    pub cluster: Option<&'a Cluster>,
    pub queues: &'a Queues,
    pub is_upgrade: bool,
}

impl Render<'_> {
    pub async fn run(&self, inputs: Inputs) -> Result<(Revision, Vec<SourceStatus>), Failure> {
        let mask = inputs.mask.clone();
        self.render(inputs).await.map_err(|failure| Failure {
            message: mask.hide(&failure.message),
            ..failure
        })
    }

    async fn render(&self, inputs: Inputs) -> Result<(Revision, Vec<SourceStatus>), Failure> {
        let (queues, namespace) = (self.queues, &self.bundle.key.namespace);
        let (mut documents, mut statuses) = (Documents::default(), Vec::new());
        for (index, (source, (fetched, helm_values))) in self
            .bundle
            .spec
            .sources
            .iter()
            .zip(inputs.sources)
            .enumerate()
        {
            let (label, tree) = (source.label(index), fetched.tree.unwrap_or_default());
            let layout = Layout::of(&tree, source).map_err(|failure| failure.at(&label))?;
            let values = if layout.renderer == Renderer::Jinja {
                &inputs.values
            } else {
                &helm_values
            };
            let files = Box::pin(self.files(source, &tree, &layout, values))
                .await
                .map_err(|failure| failure.at(&label))?;
            let (name, release) = (label.clone(), layout.release.clone());
            let size = files
                .iter()
                .map(|(_, content)| content.len())
                .max()
                .unwrap_or(0);
            documents = queues
                .parse(namespace, size, move || {
                    documents.release = release;
                    files.iter().try_for_each(|(path, content)| {
                        documents.add_file(&format!("{name} {path}"), content)
                    })?;
                    Ok(documents)
                })
                .await?;
            let available_releases = layout
                .releases
                .into_iter()
                .take(MAX_LISTED_RELEASES)
                .collect();
            statuses.push(SourceStatus {
                name: label,
                revision: fetched.revision,
                release: layout.release,
                available_releases,
            });
        }
        let bundle = self.bundle.clone();
        let size = bundle
            .spec
            .resources
            .iter()
            .map(|resource| resource.text().len())
            .max()
            .unwrap_or(0);
        let documents = queues
            .parse(namespace, size, move || add_resources(&bundle, documents))
            .await?;
        let (shapes, bundle) = (self.shapes(&documents).await?, self.bundle.clone());
        let size = documents
            .iter()
            .map(|document| document.json.text().len())
            .max()
            .unwrap_or(0);
        let revision = queues
            .parse(namespace, size, move || {
                render::finish(&bundle, documents, &shapes, inputs.mask)
            })
            .await?;
        Ok((revision, statuses))
    }

    async fn files(
        &self,
        source: &Source,
        tree: &Arc<Tree>,
        layout: &Layout,
        values: &Value,
    ) -> Result<Vec<(String, Bytes)>, Failure> {
        let root = layout.root.as_str();
        let turn = || self.queues.renderers.turn(&self.bundle.key.namespace);
        let rendered = match layout.renderer {
            Renderer::Helm => {
                let capabilities = self.capabilities().await?;
                let _turn = turn().await;
                helm::render(
                    tree,
                    root,
                    self.bundle,
                    source.helm.as_ref().unwrap_or(&Helm::default()),
                    values,
                    &capabilities,
                )
                .await?
            }
            Renderer::Kustomize => {
                let _turn = turn().await;
                kustomize::render(tree, root).await?
            }
            Renderer::Jinja => {
                let _turn = turn().await;
                jinja::render(tree, root, &self.bundle.key, values).await?
            }
            Renderer::Plain => Vec::new(),
        };
        let plain = tree.at(root).filter(|(path, _)| {
            layout.renderer == Renderer::Plain && (*path == root || tree.is_manifest(root, path))
        });
        let rendered = rendered
            .into_iter()
            .map(|(path, text)| (format!("{path} as rendered"), text.into()));
        let files = Vec::from_iter(
            plain
                .map(|(path, content)| (path.into(), content.clone()))
                .chain(rendered),
        );
        if files.is_empty() && !self.bundle.spec.prune_guard.allow_empty {
            let remedy = "only files that end in .yaml, .yml or .json are read; if that is meant, set pruneGuard.allowEmpty";
            return Err(Failure::permanent(
                Reason::RenderFailed,
                format!("it holds no manifests: {remedy}"),
            ));
        }
        Ok(files)
    }

    async fn capabilities(&self) -> Result<helm::Capabilities, Failure> {
        let mut capabilities = helm::Capabilities {
            is_upgrade: self.is_upgrade,
            ..helm::Capabilities::default()
        };
        let Some(cluster) = self.cluster else {
            return Ok(capabilities);
        };
        let asked = tokio::try_join!(
            cluster.api.get_path::<Info>("/version".into()),
            cluster.kinds.everything()
        );
        let (version, kinds) = asked.map_err(|error| error.failure(Reason::RenderFailed))?;
        capabilities.version = version.map(|version| version.git_version);
        let names = kinds.iter().flat_map(|kind| {
            [
                kind.api_version.clone(),
                format!("{}/{}", kind.api_version, kind.id.kind),
            ]
        });
        capabilities.api_versions = std::collections::BTreeSet::from_iter(names)
            .into_iter()
            .collect();
        Ok(capabilities)
    }

    /// The scope of each kind: from a CRD among the documents, else from the cluster. A kind that is not served is a
    /// failure only for an object that is not excluded.
    async fn shapes(
        &self,
        documents: &[Document],
    ) -> Result<HashMap<GroupKind, Result<Shape, Failure>>, Failure> {
        let mut shapes = HashMap::new();
        let definitions = documents.iter().filter(|document| document.kind.is_crd());
        for Definition {
            kind,
            is_namespaced,
            has_status,
        } in definitions.filter_map(|document| Definition::of(&document.json))
        {
            shapes.insert(
                kind,
                Ok(Shape {
                    namespaced: is_namespaced,
                    has_status,
                }),
            );
        }
        let Some(cluster) = self.cluster else {
            return Ok(shapes);
        };
        for Document {
            kind, api_version, ..
        } in documents
        {
            if !shapes.contains_key(kind) {
                let found = match cluster
                    .kinds
                    .require(api_version, &kind.kind, Reason::InvalidManifest)
                    .await
                {
                    // A patch may yet change the version; if none does, the preflight says so.
                    Err(failure) => cluster.kinds.any(kind).await.ok().flatten().ok_or(failure),
                    found => found,
                };
                shapes.insert(
                    kind.clone(),
                    found.map(|kind| Shape {
                        namespaced: kind.namespaced,
                        has_status: kind.has_status,
                    }),
                );
            }
        }
        Ok(shapes)
    }
}

fn add_resources(bundle: &Bundle, mut documents: Documents) -> Result<Vec<Document>, Failure> {
    documents.release = None;
    documents
        .list
        .iter_mut()
        .for_each(|document| document.is_from_source = true);
    for (index, resource) in bundle.spec.resources.iter().enumerate() {
        let place = format!("resources[{index}]");
        let object = yaml::from_json(resource.text()).map_err(|problem| ReadError::Shape {
            place: place.clone(),
            problem: problem.to_string(),
        })?;
        documents.add(place, object)?;
    }
    Ok(documents.list)
}
