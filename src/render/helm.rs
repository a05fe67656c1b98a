//! Helm, by the real `helm template`.

use super::{Sandbox, Tree};
use crate::api::{Bundle, Failure, Helm, Reason, yaml_safe};
use serde_json::Value;
use std::sync::Arc;

/// What a chart may ask about the cluster and the release.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    pub version: Option<String>,
    pub api_versions: Vec<String>,
    pub is_upgrade: bool,
}

pub fn values_files(
    root: &str,
    options: &Helm,
) -> impl Iterator<Item = Result<String, super::TreeError>> {
    options
        .values_files
        .iter()
        .map(move |file| Tree::clean(&format!("./{root}/{file}")))
}

/// Gives each template's path and text.
pub async fn render(
    tree: &Arc<Tree>,
    root: &str,
    bundle: &Bundle,
    options: &Helm,
    values: &Value,
    cluster: &Capabilities,
) -> Result<Vec<(String, String)>, Failure> {
    let refuse = |problem: String| Err(Failure::permanent(Reason::RenderFailed, problem));
    if let Some((path, _)) = tree.at(root).find(|(path, content)| {
        path.ends_with("values.schema.json") && String::from_utf8_lossy(content).contains("\"file:")
    }) {
        return refuse(format!(
            "{path} refers to a file: URL; a schema must hold all its parts"
        ));
    }
    let name = &bundle.key.name;
    let release = options
        .release_name
        .as_deref()
        .unwrap_or(name[..name.floor_char_boundary(53)].trim_end_matches(['-', '.']));
    let mut arguments = vec![
        "template".into(),
        release.into(),
        format!("./tree/{root}"),
        "--include-crds".into(),
        "--skip-tests".into(),
    ];
    arguments.push(format!("--namespace={}", bundle.target_namespace()));
    arguments.extend(
        cluster
            .version
            .iter()
            .map(|version| format!("--kube-version={version}")),
    );
    arguments.extend(
        cluster
            .api_versions
            .iter()
            .map(|version| format!("--api-versions={version}")),
    );
    arguments.extend(cluster.is_upgrade.then(|| "--is-upgrade".into()));
    let sandbox = Sandbox::holding(tree.clone()).await?;
    // Copied under names of ours: Helm would read a comma or a URL in the user's.
    for (index, path) in values_files(root, options).enumerate() {
        let path = path?;
        let Some(content) = tree.get(&path) else {
            return refuse(format!(
                "there is no values file {path}; paths start at the chart's folder"
            ));
        };
        sandbox.write(&format!("valuesFiles-{index}.yaml"), content)?;
        arguments.push(format!("--values=valuesFiles-{index}.yaml"));
    }
    sandbox.write("values.json", yaml_safe(&values.to_string()).as_bytes())?;
    arguments.push("--values=values.json".into());
    let output = sandbox
        .run(
            "helm",
            &Vec::from_iter(arguments.iter().map(String::as_str)),
        )
        .await?;
    let output = format!("\n{}", String::from_utf8_lossy(&output));
    let parts = output.split("\n---\n# Source: ").enumerate();
    Ok(parts
        .map(|(index, part)| {
            if index == 0 {
                ("output", part)
            } else {
                part.split_once('\n').unwrap_or((part, ""))
            }
        })
        .map(|(path, text)| (path.into(), format!("{text}\n")))
        .collect())
}
