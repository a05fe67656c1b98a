//! Inputs → a revision.

use super::{
    Request,
    chart::{Chart, Findings},
    inputs::{Inputs, SourceInputs},
    values::Values,
};
use crate::{
    api::{Bundle, Failure, Helm, Reason, Source, SourceStatus, truncate},
    manifest::{Definition, Document, Documents, GroupKind, Mask, Provenance, ReadError, yaml},
    plan::{Candidate, Release, Stored},
    render::{
        self, Finished, Layout, Metadata, Renderer, Shape, Tree, helm::Rendered, jinja, kustomize,
    },
};
use bytes::Bytes;
use serde_json::json;
use std::{collections::HashMap, sync::Arc};

const MAX_LISTED_RELEASES: usize = 100;
const MAX_WARNINGS: usize = 5;

/// Manifests, as a renderer gave them or as they are in the source.
struct File {
    name: String,
    content: Bytes,
    provenance: Provenance,
}

/// A source, and the part of it that is rendered.
struct Part<'a> {
    index: usize,
    source: &'a Source,
    inputs: &'a SourceInputs,
    tree: Arc<Tree>,
    layout: Layout,
}

/// What the charts have added to so far.
#[derive(Default)]
struct Charts {
    releases: Vec<Release>,
    findings: Findings,
}

pub async fn render(request: &Request<'_>, inputs: Inputs) -> Result<Candidate, Failure> {
    let mut charts = Charts::default();
    charts.findings.mask = inputs.mask.clone();
    let rendered = render_all(request, inputs, &mut charts).await;
    rendered.map_err(|failure| Failure {
        message: charts.findings.mask.hide(&failure.message),
        ..failure
    })
}

async fn render_all(
    request: &Request<'_>,
    inputs: Inputs,
    charts: &mut Charts,
) -> Result<Candidate, Failure> {
    let (queues, namespace, digest) =
        (request.queues, &request.bundle.key.namespace, inputs.digest);
    let (documents, sources) = read_sources(request, inputs, charts).await?;

    let bundle = request.bundle.clone();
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
    let (shapes, bundle, mask) = (
        Box::pin(shapes(request, &documents)).await,
        request.bundle.clone(),
        charts.findings.mask.clone(),
    );
    let size = documents
        .iter()
        .map(|document| document.json.text().len())
        .max()
        .unwrap_or(0);
    let Finished {
        revision,
        warnings,
        guesses,
    } = queues
        .parse(namespace, size, move || {
            render::finish(&bundle, documents, &shapes, mask)
        })
        .await?;

    let findings = &mut charts.findings;
    findings
        .watched
        .retain(|lookup| revision.object(&lookup.id()).is_none());
    let warnings = findings.warnings.iter().chain(&warnings).take(MAX_WARNINGS);
    let stored = Stored {
        revision: revision.digest,
        inputs: digest,
        guesses,
        sources,
        releases: Some(std::mem::take(&mut charts.releases)),
        warnings: warnings
            .map(|warning| truncate(&revision.mask.hide(warning), 1000))
            .collect(),
        lookups: std::mem::take(&mut findings.watched),
        depends_on_cluster: findings.depends_on_cluster,
    };
    Ok(Candidate {
        revision: Arc::new(revision),
        stored,
    })
}

async fn read_sources(
    request: &Request<'_>,
    inputs: Inputs,
    charts: &mut Charts,
) -> Result<(Documents, Vec<SourceStatus>), Failure> {
    let mut parts = Vec::new();
    for (index, (source, inputs)) in request
        .bundle
        .spec
        .sources
        .iter()
        .zip(&inputs.sources)
        .enumerate()
    {
        let tree = inputs.fetched.tree.clone().unwrap_or_default();
        let layout =
            Layout::of(&tree, source).map_err(|failure| failure.at(source.label(index)))?;
        parts.push(Part {
            index,
            source,
            inputs,
            tree,
            layout,
        });
    }
    let charted = parts
        .iter()
        .filter(|part| part.layout.renderer == Renderer::Helm);
    let metadata =
        Vec::from_iter(charted.filter_map(|part| Metadata::of(&part.tree, &part.layout.root).ok()));
    let siblings = Vec::from_iter(metadata.iter().map(|metadata| metadata.name.as_str()));

    let (mut documents, mut statuses) = (Documents::default(), Vec::new());
    for part in parts {
        let label = part.source.label(part.index);
        note_passwords(&part, &mut charts.findings.mask);
        let files =
            match Box::pin(files_of(request, &part, &inputs.values, &siblings, charts)).await {
                Ok(files) => files,
                Err(failure) => {
                    let tree = part.tree.clone();
                    charts.findings.mask.extend(
                        request
                            .queues
                            .parse(&request.bundle.key.namespace, tree.size(), move || {
                                Ok(render::secrets_in(&tree))
                            })
                            .await?,
                    );
                    return Err(failure.at(&label));
                }
            };
        let (name, size) = (
            label.clone(),
            files
                .iter()
                .map(|file| file.content.len())
                .max()
                .unwrap_or(0),
        );
        documents.release = part.layout.release.clone();
        let read = move || {
            for file in files {
                documents.provenance = file.provenance;
                documents.add_file(&format!("{name} {}", file.name), &file.content)?;
            }
            Ok(documents)
        };
        documents = request
            .queues
            .parse(&request.bundle.key.namespace, size, read)
            .await?;
        statuses.push(SourceStatus {
            name: label,
            revision: part.inputs.fetched.revision.clone(),
            release: part.layout.release,
            available_releases: part
                .layout
                .releases
                .into_iter()
                .take(MAX_LISTED_RELEASES)
                .collect(),
        });
    }
    Ok((documents, statuses))
}

/// Values files that are kept in a Secret are there for their passwords.
fn note_passwords(part: &Part<'_>, mask: &mut Mask) {
    let (Some(_), Some(options)) = (&part.source.secret, &part.source.helm) else {
        return;
    };
    for content in render::helm::values_files(&part.layout.root, options)
        .filter_map(|path| part.tree.get(&path.ok()?))
    {
        mask.add_passwords(&yaml::read_single(content).unwrap_or_default());
    }
}

async fn files_of(
    request: &Request<'_>,
    part: &Part<'_>,
    values: &Values,
    siblings: &[&str],
    charts: &mut Charts,
) -> Result<Vec<File>, Failure> {
    let (bundle, tree, root) = (request.bundle, &part.tree, part.layout.root.as_str());
    let turn = || request.queues.renderers.turn(&bundle.key.namespace);
    let rendered = |files: Vec<(String, String)>| {
        Vec::from_iter(
            files
                .into_iter()
                .map(|(path, text)| File::rendered(Rendered { path, text }, Provenance::default())),
        )
    };
    let files = match part.layout.renderer {
        Renderer::Helm => Box::pin(files_of_chart(request, part, siblings, charts)).await?,
        Renderer::Kustomize => {
            let _turn = turn().await;
            rendered(kustomize::render(tree, root).await?)
        }
        Renderer::Jinja => {
            let _turn = turn().await;
            rendered(jinja::render(tree, root, &bundle.key, &values.over(json!({}))).await?)
        }
        Renderer::Plain => {
            let manifests = tree
                .at(root)
                .filter(|(path, _)| *path == root || tree.is_manifest(root, path));
            manifests
                .map(|(path, content)| File {
                    name: path.into(),
                    content: content.clone(),
                    provenance: Provenance::default(),
                })
                .collect()
        }
    };
    // A chart may well be switched off by its values.
    if files.is_empty()
        && part.layout.renderer != Renderer::Helm
        && !bundle.spec.prune_guard.allow_empty
    {
        let remedy = "only files that end in .yaml, .yml or .json are read; if that is meant, set pruneGuard.allowEmpty";
        return Err(Failure::permanent(
            Reason::RenderFailed,
            format!("it holds no manifests: {remedy}"),
        ));
    }
    Ok(files)
}

async fn files_of_chart(
    request: &Request<'_>,
    part: &Part<'_>,
    siblings: &[&str],
    charts: &mut Charts,
) -> Result<Vec<File>, Failure> {
    let no_options = Helm::default();
    let options = part.source.helm.as_ref().unwrap_or(&no_options);
    let chart = Chart {
        request,
        source: part.index,
        options,
        inputs: part.inputs,
        tree: &part.tree,
        root: &part.layout.root,
        siblings,
    };
    let output = chart.render().await?;
    charts.releases.push(output.release);
    charts.findings.extend(output.findings);
    let provenance = |is_shared| Provenance {
        chart: Some(part.index),
        is_shared,
    };
    let crds = output
        .crds
        .into_iter()
        .map(|file| File::rendered(file, provenance(true)));
    Ok(crds
        .chain(
            output
                .templates
                .into_iter()
                .map(|file| File::rendered(file, provenance(false))),
        )
        .collect())
}

impl File {
    fn rendered(Rendered { path, text }: Rendered, provenance: Provenance) -> Self {
        Self {
            name: format!("{path} as rendered"),
            content: text.into(),
            provenance,
        }
    }
}

/// The scope of each kind: from a CRD among the documents, else from the cluster. A kind that is not served is a
/// failure only for an object that is not excluded.
async fn shapes(
    request: &Request<'_>,
    documents: &[Document],
) -> HashMap<GroupKind, Result<Shape, Failure>> {
    let mut shapes = HashMap::new();
    let definitions = documents.iter().filter(|document| document.kind.is_crd());
    for definition in definitions.filter_map(|document| Definition::of(&document.json)) {
        shapes.insert(
            definition.kind,
            Ok(Shape {
                namespaced: definition.is_namespaced,
                has_status: definition.has_status,
            }),
        );
    }
    let Some(kinds) = request.target.map(|target| &target.cluster.kinds) else {
        return shapes;
    };
    for Document {
        kind, api_version, ..
    } in documents
    {
        if !shapes.contains_key(kind) {
            let found = match kinds
                .require(api_version, &kind.kind, Reason::InvalidManifest)
                .await
            {
                // A patch may yet change the version; if none does, the preflight says so.
                Err(failure) => kinds.any(kind).await.ok().flatten().ok_or(failure),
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
    shapes
}

fn add_resources(bundle: &Bundle, mut documents: Documents) -> Result<Vec<Document>, Failure> {
    (documents.release, documents.provenance) = (None, Provenance::default());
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
