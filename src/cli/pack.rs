//! Local files as the contents of a bundle.

use super::{Error, input};
use crate::{
    api::{Failure, KIND, items, text},
    manifest::{Documents, yaml},
    render::{Layout, Renderer, Tree, TreeError, kustomize},
    source::unpack_into,
};
use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

const MAX_FOLDER_DEPTH: usize = 40;

pub struct Contents {
    pub tree: Tree,
    /// The chart or the kustomization within the tree; `None` for plain manifests.
    pub root: Option<String>,
    pub has_secrets: bool,
}

impl From<TreeError> for Error {
    fn from(error: TreeError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Contents {
    pub fn of(path: &Path) -> Result<Self, Error> {
        let mut tree = Tree::default();
        let is_kustomization = |folder: &Path| {
            kustomize::FILE_NAMES
                .iter()
                .any(|name| folder.join(name).is_file())
        };
        let names_its_folder = path.file_name().is_some_and(|name| {
            name == "Chart.yaml" || kustomize::FILE_NAMES.iter().any(|known| name == *known)
        });
        let folder = if names_its_folder {
            Path::new(".").join(path).with_file_name("")
        } else {
            path.into()
        };
        let root = if folder.join("Chart.yaml").is_file() {
            add_folder(&mut tree, &folder, Path::new(""), &|name| {
                hidden_name(name).is_none_or(|name| name == ".helmignore")
            })?;
            Some(String::new())
        } else if is_kustomization(&folder) {
            Some(add_kustomization(&mut tree, &folder)?)
        } else if folder.is_dir() {
            add_folder(&mut tree, &folder, Path::new(""), &|name| {
                Tree::default().is_manifest("", name)
            })?;
            None
        } else {
            let name = path
                .file_name()
                .filter(|_| path != "-")
                .map_or("stdin".into(), |name| name.to_string_lossy());
            let name =
                if tree.is_manifest("", &name) || name.ends_with("gz") || name.ends_with(".tar") {
                    name
                } else {
                    format!("{}.yaml", name.trim_start_matches('.')).into()
                };
            unpack_into(&mut tree, &name, input::read(path)?.into())?;
            let layout = Layout::of(&tree, &Default::default())?;
            (layout.renderer != Renderer::Plain).then_some(layout.root)
        };
        let has_secrets = if root.is_some() {
            tree.below("")
                .any(|(name, content)| may_make_secrets(name, content))
        } else {
            read_plain(&tree, path)?
        };
        Ok(Self {
            tree,
            root,
            has_secrets,
        })
    }

    /// Small plain manifests are more use in the bundle itself, where they can be read.
    pub fn as_inline(&self) -> Option<String> {
        let texts = self
            .tree
            .below("")
            .filter(|(name, _)| self.tree.is_manifest("", name))
            .map(|(name, content)| Some((name, yaml::decode(content).ok()?)));
        let texts = texts
            .collect::<Option<Vec<_>>>()
            .filter(|_| self.root.is_none() && !self.has_secrets && self.tree.size() <= 32 << 10)?;
        // Joined, a stream of JSON would no longer be one, and a last line with no newline would gain one.
        let is_joinable = texts.len() == 1
            || texts
                .iter()
                .all(|(_, text)| !text.trim_start().starts_with('{') && text.ends_with('\n'));
        is_joinable
            .then(|| Vec::from_iter(texts.iter().map(|(_, text)| text.as_ref())).join("---\n"))
    }

    /// The same files always give the same bytes.
    pub fn archive(&self) -> io::Result<Vec<u8>> {
        let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            flate2::Compression::default(),
        ));
        for (name, content) in self.tree.below("") {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            builder.append_data(&mut header, name, &content[..])?;
        }
        builder.into_inner()?.finish()
    }
}

/// Checks the manifests here, where the error can name the user's own path. Says whether any may hold a secret.
fn read_plain(tree: &Tree, path: &Path) -> Result<bool, Error> {
    let mut documents = Documents::default();
    tree.below("")
        .filter(|(name, _)| tree.is_manifest("", name))
        .try_for_each(|(name, content)| documents.add_file(name, content))
        .map_err(|error| Failure::from(error).at(path.display()))?;
    if documents.list.is_empty() {
        return Err(Error::Failed(format!(
            "{} holds no objects; in a folder, only files that end in .yaml, .yml or .json are read",
            path.display()
        )));
    }
    Ok(documents
        .list
        .iter()
        .any(|document| document.kind.is_secret() || document.kind.kind == KIND))
}

/// A hidden file, such as `.env`, is packed only where something needs it.
fn hidden_name(path: &str) -> Option<&str> {
    path.rsplit('/').next().filter(|name| name.starts_with('.'))
}

fn may_make_secrets(name: &str, content: &[u8]) -> bool {
    let text = yaml::decode(content).unwrap_or_default();
    name.ends_with(".tgz")
        || text.contains("secretGenerator")
        || text
            .lines()
            .any(|line| line.contains("kind") && line.contains("Secret"))
}

fn add_folder(
    tree: &mut Tree,
    folder: &Path,
    prefix: &Path,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<(), Error> {
    let unreadable =
        |error: io::Error| Error::Failed(format!("cannot read {}: {error}", folder.display()));
    if prefix.components().count() > MAX_FOLDER_DEPTH {
        return Err(Error::Failed(format!(
            "{} is nested too deeply; is there a loop of links?",
            folder.display()
        )));
    }
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let (path, name) = (entry.path(), prefix.join(entry.file_name()));
        if path.is_dir() && !entry.file_name().to_string_lossy().starts_with('.') {
            add_folder(tree, &path, &name, wanted)?;
        } else if !path.is_dir()
            && wanted(&name.to_string_lossy())
            && (path.is_file() || !path.exists())
        {
            tree.insert(&name.to_string_lossy(), input::read(&path)?.into())?;
        }
    }
    Ok(())
}

/// An overlay comes with the bases that it names. Gives its place among them.
fn add_kustomization(tree: &mut Tree, overlay: &Path) -> Result<String, Error> {
    let overlay = overlay
        .canonicalize()
        .map_err(|error| Error::Failed(format!("cannot read {}: {error}", overlay.display())))?;
    let (mut folders, mut pending) = (BTreeSet::new(), vec![overlay.clone()]);
    let mut mentioned = String::new();
    while let Some(folder) = pending.pop() {
        for file in kustomize::FILE_NAMES
            .iter()
            .map(|name| folder.join(name))
            .filter(|file| file.is_file() && folders.insert(folder.clone()))
        {
            let kustomization = yaml::read_single(&input::read(&file)?)
                .map_err(|error| Error::Failed(format!("{}, {error}", file.display())))?;
            mentioned += &kustomization.to_string();
            let named = kustomize::LISTS
                .iter()
                .flat_map(|list| items(&kustomization[list]))
                .filter_map(|entry| folder.join(text(entry)).canonicalize().ok());
            pending.extend(named.filter(|path| path.is_dir()));
        }
    }
    let top = overlay
        .ancestors()
        .find(|top| folders.iter().all(|folder| folder.starts_with(top)))
        .unwrap_or(&overlay);
    let within = |folder: &Path| {
        folder
            .strip_prefix(top)
            .map(PathBuf::from)
            .unwrap_or_default()
    };
    for folder in folders.iter().filter(|folder| {
        !folders
            .iter()
            .any(|outer| outer != *folder && folder.starts_with(outer))
    }) {
        add_folder(tree, folder, &within(folder), &|name| {
            hidden_name(name).is_none_or(|name| mentioned.contains(name))
        })?;
    }
    Ok(within(&overlay).to_string_lossy().into())
}
