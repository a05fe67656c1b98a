//! Kustomize, by the real `kustomize build`.

use super::{Sandbox, Tree};
use crate::{
    api::{Failure, Reason, items, text},
    manifest::yaml,
};
use std::{collections::HashSet, sync::Arc};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The fields whose entries may be other folders.
pub const LISTS: [&str; 6] = [
    "resources",
    "bases",
    "components",
    "generators",
    "transformers",
    "validators",
];

pub async fn render(tree: &Arc<Tree>, root: &str) -> Result<Vec<(String, String)>, Failure> {
    check_reach(tree, root)?;
    let output = Sandbox::holding(tree.clone())
        .await?
        .run("kustomize", &["build", &format!("./tree/{root}")])
        .await?;
    Ok(vec![(
        "kustomize build".into(),
        String::from_utf8_lossy(&output).into(),
    )])
}

/// Kustomize keeps files within their kustomization's folder, but takes other folders from anywhere.
fn check_reach(tree: &Tree, root: &str) -> Result<(), Failure> {
    let (mut folders, mut seen) = (vec![root.to_string()], HashSet::new());
    while let Some(folder) = folders.pop() {
        for (file, content) in FILE_NAMES
            .iter()
            .filter_map(|name| tree.find(&folder, name))
            .filter(|(file, _)| seen.insert(file.clone()))
        {
            let refuse =
                |problem: String| Failure::permanent(Reason::RenderFailed, problem).at(&file);
            let kustomization =
                yaml::read_single(content).map_err(|error| refuse(error.to_string()))?;
            // Kustomize reads field names in any letter case.
            let fields = kustomization.as_object().into_iter().flatten();
            let lists = fields.filter(|(name, _)| LISTS.contains(&&*name.to_lowercase()));
            for entry in lists
                .flat_map(|(_, list)| items(list))
                .map(text)
                .filter(|entry| !entry.trim_end().contains('\n'))
            {
                let inside = Tree::clean(&format!("./{folder}/{entry}"))
                    .ok()
                    .filter(|path| !entry.starts_with('/') && tree.at(path).next().is_some());
                let remedy = "remote bases are not fetched, so add it to the source, or as a source of its own";
                folders.push(
                    inside.ok_or_else(|| {
                        refuse(format!("{entry:?} is not in the source; {remedy}"))
                    })?,
                );
            }
        }
    }
    Ok(())
}
