//! Bundles in files.

use super::Error;
use crate::{
    api::{self, Bundle, items},
    manifest::{Documents, MAX_BYTES, pointer},
    source::read_at_most,
};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(clap::Args)]
pub struct BundleFiles {
    /// A file with bundles, and perhaps the ConfigMaps and Secrets that they read; - is standard input. May be repeated.
    #[arg(short, long, value_name = "FILE", required = true)]
    pub filename: Vec<PathBuf>,
}

/// A bundle, and the other objects of its files, which stand in for the cluster's.
#[derive(Clone)]
pub struct Given {
    pub bundle: Arc<Bundle>,
    pub beside: Arc<Vec<Value>>,
}

impl BundleFiles {
    pub fn read(&self, default_namespace: &str) -> Result<Vec<Given>, Error> {
        let mut documents = Documents::default();
        for path in &self.filename {
            documents
                .add_file(&path.display().to_string(), &read(path)?)
                .map_err(|error| Error::Failed(error.to_string()))?;
        }
        let (mut bundles, mut beside) = (Vec::new(), Vec::new());
        for document in documents.list {
            let mut object = document.json.value();
            if api::text(&object["metadata"]["namespace"]).is_empty() {
                object["metadata"]["namespace"] = default_namespace.into();
            }
            match document.kind.pair() {
                (api::GROUP, api::KIND) => {
                    bundles.push(decode(object).map_err(|problem| {
                        Error::Failed(format!("{}: {problem}", document.place))
                    })?)
                }
                _ => beside.push(object),
            }
        }
        if bundles.is_empty() {
            return Err(Error::Usage(
                "there is no ManifestBundle in that; `kubectl bundle create --export` makes one from manifests".into(),
            ));
        }
        let beside = Arc::new(beside);
        Ok(bundles
            .into_iter()
            .map(|bundle| Given {
                bundle: Arc::new(bundle),
                beside: beside.clone(),
            })
            .collect())
    }
}

fn decode(mut object: Value) -> Result<Bundle, String> {
    let crd = api::crd();
    conform(
        "",
        &mut object["spec"],
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
    )
    .map_err(|path| {
        format!(
            "spec{} is not a field; see `kubectl explain manifestbundle.spec`",
            path.replace('/', ".")
        )
    })?;
    pointer::remove(&mut object, "/metadata/creationTimestamp");
    let bundle: Bundle =
        serde_path_to_error::deserialize(object).map_err(|error| error.to_string())?;
    super::bundle_name(&bundle.key.name)?;
    if bundle
        .spec
        .sources
        .iter()
        .any(|source| source.origins() != 1)
    {
        return Err(
            "each source needs exactly one origin, such as inline, configMap or git".into(),
        );
    }
    bundle
        .invalid
        .clone()
        .map_or(Ok(bundle), |failure| Err(failure.message))
}

/// Drops nulls and finds unknown fields, as the API server would; a misspelt field must not pass in silence.
fn conform(path: &str, value: &mut Value, schema: &Value) -> Result<(), String> {
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
        || schema["additionalProperties"].is_object();
    if let Some(fields) = value
        .as_object_mut()
        .filter(|_| !is_open && schema["type"] == "object")
    {
        fields.retain(|_, field| !field.is_null());
        return fields.iter_mut().try_for_each(|(key, field)| {
            match schema["properties"].get(key) {
                Some(inner) => conform(&format!("{path}/{key}"), field, inner),
                None => Err(format!("{path}/{key}")),
            }
        });
    }
    (0..items(value).len()).try_for_each(|index| {
        conform(
            &format!("{path}[{index}]"),
            &mut value[index],
            &schema["items"],
        )
    })
}

/// A file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    if path.is_dir() {
        return Err(Error::Usage(format!(
            "{} is a folder; `kubectl bundle create --export` makes a bundle of one",
            path.display()
        )));
    }
    let content = match path.to_str() {
        Some("-") => read_at_most(std::io::stdin(), MAX_BYTES),
        _ => std::fs::File::open(path).and_then(|file| read_at_most(file, MAX_BYTES)),
    };
    let content = content
        .map_err(|error| Error::Failed(format!("cannot read {}: {error}", path.display())))?;
    content.map(Into::into).ok_or_else(|| {
        Error::Failed(format!(
            "{} is larger than {} MiB",
            path.display(),
            MAX_BYTES >> 20
        ))
    })
}
