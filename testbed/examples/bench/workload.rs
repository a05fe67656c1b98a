//! The objects that every contender applies.

use serde_json::{Value, json};

pub fn app(index: usize, version: usize) -> [Value; 4] {
    let name = format!("app-{index}");
    let (metadata, labels) = (json!({"name": name}), json!({"app": name}));
    let pod = json!({"serviceAccountName": name, "containers": [{"name": "web", "image": format!("example.com/web:{version}"), "ports": [{"containerPort": 8080}]}]});
    let path = json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}});
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}}),
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": {"rules": [{"host": format!("{name}.example.com"), "http": {"paths": [path]}}]}}),
    ]
}

pub fn apps(indices: std::ops::Range<usize>) -> Vec<Value> {
    indices.flat_map(|index| app(index, 0)).collect()
}

pub fn bundle(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "manifestbundle.dev/v1alpha1", "kind": "ManifestBundle", "metadata": {"name": name}, "spec": spec})
}
