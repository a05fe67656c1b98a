//! Which part of a tree is rendered, and by what.

use super::{Tree, helm, kustomize, metadata};
use crate::{
    api::{Digest, Failure, Reason, Source, truncate},
    manifest::{pointer::is_within, yaml},
};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Renderer {
    Plain,
    Helm,
    Kustomize,
    Jinja,
}

pub struct Layout {
    /// A folder or a file of the tree.
    pub root: String,
    pub renderer: Renderer,
    pub release: Option<String>,
    /// Newest first.
    pub releases: Vec<String>,
}

impl Layout {
    pub fn of(tree: &Tree, source: &Source) -> Result<Self, Failure> {
        let mut root = find_root(tree, source)?;
        let (mut release, mut releases) = (None, Vec::new());
        if let Some(wanted) = &source.releases {
            releases = list_releases(tree, &root);
            let named = tree
                .find(&root, "version")
                .and_then(|(_, content)| Some(yaml::decode(content).ok()?.trim().to_string()));
            let chosen = wanted
                .version
                .clone()
                .or(named.filter(|name| !name.is_empty()))
                .or(releases.first().cloned());
            let chosen = chosen.ok_or_else(|| {
                refuse("there are no releases; a release folder holds manifests/<release>/*.yaml")
            })?;
            if !releases.contains(&chosen) {
                return Err(refuse(format!(
                    "there is no release {:?}; the releases are: {}",
                    truncate(&chosen, 80),
                    releases.join(", ")
                )));
            }
            root = Tree::clean(&format!("./{root}/manifests/{chosen}"))?;
            release = Some(chosen);
        }
        let is_lost_manifest = |link: &&String| {
            (root.is_empty() || is_within(link, &root)) && tree.is_manifest(&root, link)
        };
        if let Some(link) = tree.broken_links.iter().find(is_lost_manifest) {
            return Err(refuse(format!(
                "the link {link} leads out of the source, or to nothing; mend it, or remove it"
            )));
        }
        let renderer = match source {
            Source { jinja: Some(_), .. } => Renderer::Jinja,
            Source {
                kustomize: Some(_), ..
            } => Renderer::Kustomize,
            Source { helm: Some(_), .. } => Renderer::Helm,
            _ => detect(tree, &root),
        };
        Ok(Self {
            root,
            renderer,
            release,
            releases,
        })
    }

    /// A chart may render differently each time, so a commit elsewhere in its repository must not count as a change.
    pub fn digest(tree: &Tree, source: &Source) -> Digest {
        let Some(layout) = Self::of(tree, source)
            .ok()
            .filter(|layout| matches!(layout.renderer, Renderer::Helm | Renderer::Plain))
        else {
            return tree.digest("");
        };
        let values = source
            .helm
            .iter()
            .flat_map(|options| helm::values_files(&layout.root, options))
            .flatten();
        let dependencies = if layout.renderer == Renderer::Helm {
            metadata::local_dependencies(tree, &layout.root)
        } else {
            Vec::new()
        };
        Digest::of(
            values
                .chain([layout.root.clone()])
                .chain(dependencies)
                .map(|path| tree.digest(&path))
                .chain([Digest::of(&layout.releases)]),
        )
    }
}

fn refuse(problem: impl std::fmt::Display) -> Failure {
    Failure::permanent(Reason::RenderFailed, problem)
}

fn detect(tree: &Tree, folder: &str) -> Renderer {
    match () {
        () if tree.find(folder, "Chart.yaml").is_some() => Renderer::Helm,
        () if kustomize::FILE_NAMES
            .iter()
            .any(|name| tree.find(folder, name).is_some()) =>
        {
            Renderer::Kustomize
        }
        () => Renderer::Plain,
    }
}

/// Archives often wrap everything in one folder, whose name holds a version. It need not be named.
fn find_root(tree: &Tree, source: &Source) -> Result<String, Failure> {
    let tops = BTreeSet::from_iter(
        tree.below("")
            .filter_map(|(path, _)| path.split('/').next())
            .filter(|name| !name.starts_with("._")),
    );
    let wrapper = tops
        .first()
        .copied()
        .filter(|top| tops.len() == 1 && tree.get(top).is_none());
    let path = Tree::clean(
        source
            .path
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches('/'),
    )?;
    if path.is_empty() {
        let is_meant = |top: &&str| {
            if source.releases.is_some() {
                *top != "manifests"
            } else {
                detect(tree, top) != Renderer::Plain
            }
        };
        return Ok(wrapper.filter(is_meant).unwrap_or_default().into());
    }
    let mut candidates = [path.clone()]
        .into_iter()
        .chain(wrapper.map(|top| format!("{top}/{path}")));
    candidates
        .find(|path| tree.at(path).next().is_some())
        .ok_or_else(|| {
            refuse(format!(
                "there is no {path} in the source; at its top are: {}",
                Vec::from_iter(tops.iter().take(20).copied()).join(", ")
            ))
        })
}

fn list_releases(tree: &Tree, root: &str) -> Vec<String> {
    let folder = format!("{root}/manifests");
    let names = tree
        .below(folder.trim_start_matches('/'))
        .filter_map(|(path, _)| path.split_once('/'))
        .map(|(name, _)| name);
    let mut names = Vec::from_iter(
        BTreeSet::from_iter(names.filter(|name| !name.starts_with('.')))
            .into_iter()
            .map(String::from),
    );
    names.sort_by_cached_key(|name| std::cmp::Reverse(rank(name)));
    names
}

/// Numbers compare as numbers, and a pre-release comes before its release.
fn rank(name: &str) -> impl Ord + use<> {
    let natural = |text: &str| {
        let runs = text
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        Vec::from_iter(runs.map(|run| {
            str::from_utf8(run)
                .ok()
                .and_then(|run| run.parse::<u128>().ok())
                .ok_or(run.to_vec())
                .map_or_else(|word| (false, 0, word), |number| (true, number, Vec::new()))
        }))
    };
    let name = name
        .strip_prefix(['v', 'V'])
        .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        .unwrap_or(name);
    let dash = name
        .match_indices('-')
        .map(|(at, _)| at)
        .find(|at| name[..*at].ends_with(|c: char| c.is_ascii_digit()));
    let (core, suffix) = name.split_at(dash.unwrap_or(name.len()));
    (natural(core), suffix.is_empty(), natural(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Releases;

    #[test]
    fn the_release_is_the_one_asked_for_else_the_files_else_the_highest() {
        let mut tree = Tree::default();
        for name in ["v1.1.9", "v1.1.10", "v1.1.10-rc2", "1.0"] {
            tree.insert(&format!("wrapper/manifests/{name}/a.yaml"), "".into())
                .unwrap();
        }
        let layout = |tree: &Tree, version: Option<&str>| {
            Layout::of(
                tree,
                &Source {
                    releases: Some(Releases {
                        version: version.map(String::from),
                    }),
                    ..Source::default()
                },
            )
        };
        assert_eq!(
            layout(&tree, None).unwrap().releases,
            ["v1.1.10", "v1.1.10-rc2", "v1.1.9", "1.0"]
        );
        assert_eq!(
            layout(&tree, None).unwrap().root,
            "wrapper/manifests/v1.1.10"
        );
        tree.insert("wrapper/version", "\u{feff}v1.1.9\r\n".into())
            .unwrap();
        assert_eq!(layout(&tree, None).unwrap().release.unwrap(), "v1.1.9");
        assert_eq!(layout(&tree, Some("1.0")).unwrap().release.unwrap(), "1.0");
        assert!(
            layout(&tree, Some("../x"))
                .is_err_and(|failure| failure.message.contains("v1.1.10, v1.1.10-rc2"))
        );
    }
}
