//! Takes a chart through its life, by Helm or as a bundle, and records what that did to the cluster.

use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};

/// The values of an object by their paths, such as `spec.ports.0.port`.
pub type Fields = BTreeMap<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Helm,
    Bundle,
}

pub struct Case {
    /// Also the name of the release, and of its namespace.
    pub name: String,
    pub package: String,
    /// The paths of the values to install with, and of those that the upgrade adds.
    pub values: [String; 2],
    pub spec: Value,
}

pub struct Step {
    pub name: &'static str,
    /// Such as `("create", "jobs/shop/migrate")`.
    pub writes: Vec<(String, String)>,
    /// Of all that has been written so far, what exists.
    pub objects: BTreeMap<String, Fields>,
}

#[derive(Default)]
pub struct Record {
    pub steps: Vec<Step>,
    /// What Helm counts as hooks, by kind and name.
    hooks: BTreeSet<(String, String)>,
}

impl Record {
    pub fn is_hook(&self, key: &str) -> bool {
        self.hooks.iter().any(|(kind, name)| {
            key.starts_with(kind.trim_end_matches('y')) && key.ends_with(&format!("/{name}"))
        })
    }
}

struct Life<'a> {
    t: Test<'a>,
    tool: Tool,
    /// The path of each object that has been written.
    paths: BTreeMap<String, String>,
    record: Record,
}

/// On a control plane of its own, since charts register webhooks and cluster-wide objects.
pub fn live(case: &Case, tool: Tool) -> Record {
    let (plane, name) = (Plane::with_workloads(), case.name.as_str());
    plane
        .admin
        .apply("", &object("v1", "Namespace", name, json!({})));
    plane.empower(name, "installer");
    let mut life = Life {
        t: Test::in_namespace(&plane, name),
        tool,
        paths: BTreeMap::new(),
        record: Record::default(),
    };
    match tool {
        Tool::Helm => life.by_helm(case),
        Tool::Bundle => life.as_bundle(case),
    }
    life.record
}

impl Life<'_> {
    fn by_helm(&mut self, case: &Case) {
        let Case {
            name,
            package,
            values: [install, upgrade],
            ..
        } = case;
        // The audit log leaves out the administrator.
        let helm = format!(
            "helm --kube-token {}",
            self.t.plane.token(name, "installer")
        );
        // Helm 4's server-side apply refuses some valid upgrades, such as to the strategy `Recreate`.
        let is_helm_3 = self.t.sh("helm version --short").starts_with("v3");
        let flags = if is_helm_3 { "" } else { "--server-side=false" };
        self.record("install", |t| {
            drop(t.sh(&format!(
                "{helm} install {flags} {name} {package} -f {install}"
            )))
        });
        self.record("upgrade", |t| {
            drop(t.sh(&format!(
                "{helm} upgrade {name} {package} -f {install} -f {upgrade}"
            )))
        });
        self.note_hooks(name);
        self.record("uninstall", |t| {
            drop(t.sh(&format!("{helm} uninstall {name}")))
        });
    }

    fn note_hooks(&mut self, name: &str) {
        for revision in [1, 2] {
            let printed = self.t.sh(&format!("helm get hooks {name} --revision {revision} | kubectl label --local -f - x- -o json || true"));
            for hook in serde_json::Deserializer::from_str(&printed)
                .into_iter::<Value>()
                .map(Result::unwrap)
            {
                self.record.hooks.insert((
                    text(&hook["kind"]).to_lowercase(),
                    text(&hook["metadata"]["name"]).into(),
                ));
            }
        }
    }

    fn as_bundle(&mut self, case: &Case) {
        let Case {
            name,
            package,
            values: [install, upgrade],
            ..
        } = case;
        let _controller = Controller::start(self.t.plane, controller_program(), &[]);
        self.t.sh(&format!(
            "kubectl create configmap packed-chart --from-file={package}"
        ));
        self.t.sh(&format!("kubectl create configmap given-values --from-file=install={install} --from-file=upgrade={upgrade}"));
        let spec = |keys: &[&str]| {
            let values = Vec::from_iter(
                keys.iter()
                    .map(|key| json!({"configMap": {"name": "given-values", "key": key}})),
            );
            let source =
                json!({"configMap": {"name": "packed-chart"}, "helm": {"valuesFrom": values}});
            case.spec
                .clone()
                .with("serviceAccountName", "installer")
                .with("sources", json!([source]))
        };
        self.record("install", |t| drop(t.install(name, spec(&["install"]))));
        assert_eq!(
            self.writes_during(|t| drop(t.reconcile(name))).len(),
            0,
            "{name} is not quiet"
        );
        self.record("upgrade", |t| {
            drop(t.install(name, spec(&["install", "upgrade"])))
        });
        self.record("uninstall", |t| {
            t.delete(&format!("ManifestBundle/{name}"));
            t.gone(&format!("ManifestBundle/{name}"));
        });
    }

    fn writes_during(&self, step: impl FnOnce(&Test)) -> Vec<Request> {
        let audit = Audit::from_now(self.t.plane);
        step(&self.t);
        let is_the_tools = |request: &Request| match self.tool {
            Tool::Helm => {
                request.user.ends_with(":installer")
                    && !request.name.starts_with("sh.helm.release.")
            }
            Tool::Bundle => {
                request.impersonated && !request.uri.contains("fieldManager=manifest-bundle-ttl")
            }
        };
        let mut requests = audit.requests();
        requests.retain(|request| {
            request.is_write()
                && request.code < 300
                && !request.name.is_empty()
                && is_the_tools(request)
        });
        requests
    }

    fn record(&mut self, name: &'static str, step: impl FnOnce(&Test)) {
        let mut writes = Vec::new();
        for request in self.writes_during(step) {
            let key = format!(
                "{}/{}/{}",
                request.resource, request.namespace, request.name
            );
            let path = request.uri.split('?').next().unwrap();
            let path = if request.verb == "create" {
                format!("{path}/{}", request.name)
            } else {
                path.into()
            };
            self.paths.insert(key.clone(), path);
            writes.push((
                if request.code == 201 {
                    "create".into()
                } else {
                    request.verb
                },
                key,
            ));
        }
        let live = self
            .paths
            .iter()
            .map(|(key, path)| (key.clone(), self.t.get(path)));
        let live = live.filter(|(_, object)| is_there(object));
        let objects = live
            .map(|(key, object)| (key, fields_of(&object)))
            .collect();
        self.record.steps.push(Step {
            name,
            writes,
            objects,
        });
    }
}

/// Kubernetes may bring a deleted ClusterRole back, bare, if it is aggregating it at that moment.
fn is_there(object: &Value) -> bool {
    let metadata = &object["metadata"];
    let is_revived = object["kind"] == "ClusterRole"
        && metadata["labels"].is_null()
        && metadata["annotations"].is_null();
    !object.is_null() && metadata["deletionTimestamp"].is_null() && !is_revived
}

/// The fields, by their object's kind and name, in which two runs of `helm template` differ.
pub fn random_fields(t: &Test, case: &Case) -> BTreeSet<(String, String)> {
    let Case {
        name,
        package,
        values: [install, upgrade],
        ..
    } = case;
    let render = |values: &str| {
        let printed = t.sh(&format!("helm template {name} {package} -n {name} --kube-version 1.34.0 {values} | kubectl label --local -f - x- -o json"));
        let objects = serde_json::Deserializer::from_str(&printed)
            .into_iter()
            .map(|object| fields_of(&object.unwrap()));
        let fields = objects.flat_map(|fields| {
            let label = label_of(&fields);
            fields.into_iter().map(move |(path, value)| {
                ((label.clone(), path.replace("stringData.", "data.")), value)
            })
        });
        BTreeMap::from_iter(fields)
    };
    let mut random = BTreeSet::new();
    for values in [
        format!("-f {install}"),
        format!("-f {install} -f {upgrade}"),
    ] {
        let (first, second) = (render(&values), render(&values));
        random.extend(
            first
                .into_iter()
                .filter(|(key, value)| second.get(key) != Some(value))
                .map(|(key, _)| key),
        );
    }
    random
}

pub fn label_of(fields: &Fields) -> String {
    format!(
        "{}/{}",
        text(&fields["kind"]),
        text(&fields["metadata.name"])
    )
}

fn fields_of(object: &Value) -> Fields {
    let mut fields = Fields::new();
    let mut pending = vec![(String::new(), object)];
    while let Some((path, node)) = pending.pop() {
        match node {
            Value::Object(map) => pending.extend(
                map.iter()
                    .map(|(key, child)| (format!("{path}.{key}"), child)),
            ),
            Value::Array(list) => pending.extend(
                list.iter()
                    .enumerate()
                    .map(|(index, item)| (format!("{path}.{index}"), item)),
            ),
            _ => drop(fields.insert(path[1..].into(), node.clone())),
        }
    }
    fields
}
