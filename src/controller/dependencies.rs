//! `dependsOn`.

use super::pass::Pass;
use crate::{
    api::{self, Bundle, BundleKey, Dependency, Failure, Reason},
    cluster::{Address, Kind},
    health,
    manifest::ObjectId,
    status::Progress,
};
use std::collections::{HashSet, VecDeque};

/// How many bundles the search for a cycle reads at most.
const MAX_SEARCHED: usize = 100;

impl Pass<'_> {
    pub async fn check_dependencies(&mut self) -> Progress {
        let (bundle, mut failures, mut unready) = (self.bundle.clone(), Vec::new(), Vec::new());
        for dependency in &bundle.spec.depends_on {
            if let Err(failure) = self.check_dependency(dependency).await {
                unready.extend(dependency.bundle(&bundle.key.namespace));
                failures.push(failure);
            }
        }
        if let Some(cycle) = self.find_cycle(unready).await {
            let path = Vec::from_iter(cycle.iter().map(ToString::to_string)).join(" -> ");
            return Err(Failure::permanent(
                Reason::DependencyCycle,
                format!("{path}; remove one of these from its spec.dependsOn"),
            ));
        }
        Failure::summarize(failures)
    }

    async fn check_dependency(&mut self, dependency: &Dependency) -> Progress {
        let own_namespace = self.bundle.key.namespace.clone();
        let is_bundle = dependency.bundle(&own_namespace).is_some();
        let api_version = dependency
            .api_version
            .as_deref()
            .unwrap_or(api::API_VERSION);
        let named = (api_version, dependency.kind.as_deref().unwrap_or(api::KIND));
        let namespace = dependency.namespace.as_deref().unwrap_or(&own_namespace);
        let (id, object) = self
            .read_reference(
                named,
                namespace,
                &dependency.name,
                is_bundle,
                Reason::DependencyNotReady,
            )
            .await?;
        let waiting = |cause: &str| {
            Failure::waiting(
                Reason::DependencyNotReady,
                format!("waiting for {id}: {cause}"),
            )
        };
        let object = object.ok_or_else(|| waiting("it does not exist"))?;
        match &dependency.ready_expr {
            Some(source) => {
                match self.with_expressions(|expressions| expressions.test(source, &object)) {
                    Ok(true) => Ok(()),
                    Ok(false) => Err(waiting(&format!("`{source}` is false"))),
                    Err(error) => Err(waiting(&error.to_string())),
                }
            }
            None => match health::assess(&id.kind, &object) {
                health if health.is_healthy() => Ok(()),
                // Its message may quote ours, and the two would grow on each other.
                _ if is_bundle => Err(waiting("it is not ready")),
                health => Err(waiting(&health.message)),
            },
        }
    }

    /// The shortest way from this bundle back to itself, through those that it waits for.
    async fn find_cycle(&mut self, unready: Vec<BundleKey>) -> Option<Vec<BundleKey>> {
        let own = self.bundle.key.clone();
        let mut paths: VecDeque<_> = unready
            .into_iter()
            .map(|next| vec![own.clone(), next])
            .collect();
        let mut searched = HashSet::new();
        while let Some(path) = paths.pop_front().filter(|_| searched.len() < MAX_SEARCHED) {
            let key = path.last()?;
            if *key == own {
                return Some(path);
            }
            let address = Address::of(&Kind::bundles(), &ObjectId::of_bundle(key));
            if searched.insert(key.clone())
                && let Ok(Some(object)) = self.session.references.read(&self.home, &address).await
                && let Ok(bundle) = serde_json::from_value::<Bundle>(object)
            {
                let onward = bundle
                    .spec
                    .depends_on
                    .iter()
                    .filter_map(|dependency| dependency.bundle(&key.namespace));
                paths.extend(onward.map(|next| [path.clone(), vec![next]].concat()));
            }
        }
        None
    }
}
