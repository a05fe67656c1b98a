//! Manifests for tests.

use serde_json::{Value, json};

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = name.into();
    fields
}

pub fn bundle(name: &str, spec: Value) -> Value {
    object(
        "manifestbundle.dev/v1alpha1",
        "ManifestBundle",
        name,
        json!({"spec": spec}),
    )
}

pub fn config_map(name: &str, value: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"key": value}}))
}

pub fn config_maps(count: usize) -> Vec<Value> {
    (0..count)
        .map(|index| config_map(&format!("c{index}"), "1"))
        .collect()
}

pub fn secret(name: &str, data: Value) -> Value {
    object("v1", "Secret", name, json!({"stringData": data}))
}

pub fn service(name: &str) -> Value {
    object(
        "v1",
        "Service",
        name,
        json!({"spec": {"selector": {"app": name}, "ports": [{"name": "web", "port": 80}]}}),
    )
}

/// What the image's name makes the stand-in node report is in `testbed/src/node.rs`.
pub fn deployment(name: &str, image: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": image}]}});
    object(
        "apps/v1",
        "Deployment",
        name,
        json!({"spec": {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}}),
    )
}

pub fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    object(
        "batch/v1",
        "Job",
        name,
        json!({"spec": {"backoffLimit": 0, "template": {"spec": pod}}}),
    )
}

pub fn binding(name: &str, role_kind: &str, role: &str, namespace: &str, account: &str) -> Value {
    let fields = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
    });
    object(RBAC, "RoleBinding", name, fields)
}

/// The kind `Widget`, in the group `<prefix>.example.com`, with any fields.
pub fn widget_crd(prefix: &str) -> Value {
    let version = |name: &str| {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json!({"name": name, "served": true, "storage": name == "v1", "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}})
    };
    let spec = json!({
        "group": format!("{prefix}.example.com"), "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets", "shortNames": [format!("w{prefix}")]}, "versions": [version("v1"), version("v2")],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("widgets.{prefix}.example.com"),
        json!({"spec": spec}),
    )
}

pub fn widget(prefix: &str, name: &str) -> Value {
    object(
        &format!("{prefix}.example.com/v1"),
        "Widget",
        name,
        json!({"spec": {"size": 1}}),
    )
}

pub fn widget_path(namespace: &str, name: &str) -> String {
    format!("/apis/{namespace}.example.com/v1/namespaces/{namespace}/widgets/{name}")
}

pub trait Edit {
    /// Sets the field at a path of keys and indices, such as `spec/ports/0/port`.
    fn with(self, path: &str, value: impl Into<Value>) -> Value;
    fn annotated(self, key: &str, value: &str) -> Value;
    /// Sets one of our annotations.
    fn marked(self, key: &str, value: &str) -> Value;
    /// Makes it a Helm hook of those phases, with those delete policies.
    fn hook(self, phases: &str, policies: &str) -> Value;
}

impl Edit for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Value {
        *path
            .split('/')
            .fold(&mut self, |node, key| match key.parse::<usize>() {
                Ok(index) => &mut node[index],
                Err(_) => &mut node[key],
            }) = value.into();
        self
    }

    fn hook(mut self, phases: &str, policies: &str) -> Value {
        let annotations = &mut self["metadata"]["annotations"];
        annotations["helm.sh/hook"] = phases.into();
        if !policies.is_empty() {
            annotations["helm.sh/hook-delete-policy"] = policies.into();
        }
        self
    }

    fn annotated(mut self, key: &str, value: &str) -> Value {
        self["metadata"]["annotations"][key] = value.into();
        self
    }

    fn marked(self, key: &str, value: &str) -> Value {
        self.annotated(&format!("manifestbundle.dev/{key}"), value)
    }
}
