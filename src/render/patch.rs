//! `spec.patches`: strategic merge and JSON patches.

use crate::{
    api::{Failure, Patch, Reason, Selector, items, text},
    manifest::{GroupKind, pointer, yaml},
};
use json_patch::PatchOperation;
use serde_json::{Map, Value};

pub struct Patcher {
    place: String,
    target: Selector,
    body: Body,
    satisfied: bool,
}

enum Body {
    Merge(Value),
    Operations(json_patch::Patch),
}

impl Patcher {
    pub fn new(index: usize, patch: &Patch) -> Result<Self, Failure> {
        let place = format!("spec.patches[{index}]");
        let refuse = |problem: String| Failure::permanent(Reason::RenderFailed, problem).at(&place);
        let mut given =
            yaml::read_single(patch.patch.as_bytes()).map_err(|error| refuse(error.to_string()))?;
        let mut take = |path| {
            pointer::remove(&mut given, path).and_then(|value| value.as_str().map(String::from))
        };
        let (_, kind, name) = (take("/apiVersion"), take("/kind"), take("/metadata/name"));
        let named = (kind.is_some() && name.is_some()).then(|| Selector {
            kind,
            name,
            ..Selector::default()
        });
        let target = match (&patch.target, named) {
            (Some(target), _) => target.clone(),
            (None, Some(named)) => Selector {
                namespace: take("/metadata/namespace"),
                ..named
            },
            (None, None) => {
                return Err(refuse(
                    "give a target, or a kind and a metadata.name in the patch".into(),
                ));
            }
        };
        let body = match given {
            Value::Object(_) => Body::Merge(given),
            Value::Array(_) => Body::Operations(
                serde_json::from_value(given)
                    .map_err(|error| refuse(format!("not a JSON patch: {error}")))?,
            ),
            _ => {
                return Err(refuse(
                    "a patch is a mapping, or a list of JSON patch operations".into(),
                ));
            }
        };
        Ok(Self {
            place,
            target,
            body,
            satisfied: patch.optional,
        })
    }

    /// Says whether the object stays.
    pub fn apply(&mut self, object: &mut Value) -> Result<bool, String> {
        if !self.target.matches(object) {
            return Ok(true);
        }
        self.satisfied = true;
        let kind = GroupKind::of(object);
        match &self.body {
            Body::Merge(patch) if patch["$patch"] == "delete" => return Ok(false),
            Body::Merge(patch) => merge(
                object,
                patch,
                &Where {
                    kind: &kind,
                    parent: "",
                    field: "",
                },
            ),
            Body::Operations(operations) => operate(object, operations),
        }
        .map_err(|problem| format!("{}: {problem}", self.place))?;
        let is_sound = GroupKind::of(object) == kind && object["metadata"].is_object();
        if is_sound {
            Ok(true)
        } else {
            Err(format!(
                "{}: a patch must leave the group, the kind and the metadata in place",
                self.place
            ))
        }
    }

    pub fn finish(&self) -> Result<(), Failure> {
        let problem = "it matches no object; correct its target, or mark it optional";
        if self.satisfied {
            Ok(())
        } else {
            Err(Failure::permanent(Reason::RenderFailed, problem).at(&self.place))
        }
    }
}

/// One at a time, since each `copy` may double the object, and each `move` deepen it.
fn operate(object: &mut Value, operations: &json_patch::Patch) -> Result<(), String> {
    const MAX_SIZE: usize = 8 << 20;
    const MAX_OPERATIONS: usize = 1000;
    if operations.len() > MAX_OPERATIONS {
        return Err(format!(
            "more than {MAX_OPERATIONS} operations; use a merge patch"
        ));
    }
    for (index, operation) in operations.iter().enumerate() {
        let failed = |problem: &dyn std::fmt::Display| {
            format!("operation {index}, at {}: {problem}", operation.path())
        };
        json_patch::patch(object, std::slice::from_ref(operation))
            .map_err(|error| failed(&error.kind))?;
        if matches!(operation, PatchOperation::Copy(_) | PatchOperation::Move(_))
            || operation.path().count() > yaml::MAX_DEPTH / 2
        {
            let text = Some(object.to_string())
                .filter(|text| text.len() <= MAX_SIZE)
                .ok_or_else(|| failed(&"the object grows past 8 MiB"))?;
            yaml::from_json(&text).map_err(|problem| failed(&problem))?;
        }
    }
    Ok(())
}

struct Where<'a> {
    kind: &'a GroupKind,
    parent: &'a str,
    field: &'a str,
}

impl Where<'_> {
    /// The field by which this list's items are merged: "" for a set of scalars, `None` where the list is replaced.
    fn merge_key(&self) -> Option<&'static str> {
        Some(match (self.parent, self.field) {
            ("metadata", "finalizers") | ("spec", "podCIDRs") => "",
            ("metadata", "ownerReferences") => "uid",
            _ if !self.kind.is_built_in() => return None,
            (
                "spec",
                "containers"
                | "initContainers"
                | "ephemeralContainers"
                | "volumes"
                | "imagePullSecrets",
            ) => "name",
            ("spec", "schedulingGates" | "resourceClaims" | "variables")
            | ("", "secrets" | "webhooks")
            | (_, "env" | "matchConditions") => "name",
            ("containers" | "initContainers" | "ephemeralContainers", "ports") => "containerPort",
            ("spec", "ports") if self.kind.kind == "Service" => "port",
            (_, "volumeMounts") => "mountPath",
            (_, "volumeDevices") => "devicePath",
            ("spec", "hostAliases") => "ip",
            ("spec", "topologySpreadConstraints") => "topologyKey",
            _ => return None,
        })
    }
}

fn merge(target: &mut Value, patch: &Value, at: &Where<'_>) -> Result<(), String> {
    let Value::Object(fields) = patch else {
        *target = match (patch, at.merge_key()) {
            (Value::Array(given), Some(key)) => merge_list(items(target), given, key, at)?.into(),
            _ => patch.clone(),
        };
        return Ok(());
    };
    let mut merged = match (target.take(), text(&patch["$patch"])) {
        (_, "delete") => {
            *target = Map::new().into();
            return Ok(());
        }
        (Value::Object(old), "" | "merge") => old,
        (_, "" | "merge" | "replace") => Map::new(),
        (_, other) => {
            return Err(format!(
                "there is no directive `$patch: {other}`; use replace or delete"
            ));
        }
    };
    if let Some(kept) = patch["$retainKeys"].as_array() {
        merged.retain(|key, _| kept.iter().any(|kept| kept == key));
    }
    for (field, value) in fields {
        if let Some(Value::Array(list)) = field
            .strip_prefix("$deleteFromPrimitiveList/")
            .and_then(|list| merged.get_mut(list))
        {
            list.retain(|item| !items(value).contains(item));
        } else if value.is_null() {
            merged.remove(field);
        } else if ![
            "$patch",
            "$retainKeys",
            "$setElementOrder/",
            "$deleteFromPrimitiveList/",
        ]
        .iter()
        .any(|directive| field.starts_with(directive))
        {
            merge(
                merged.entry(field).or_insert(Value::Null),
                value,
                &Where {
                    kind: at.kind,
                    parent: at.field,
                    field,
                },
            )?;
        }
    }
    *target = merged.into();
    Ok(())
}

fn merge_list(
    old: &[Value],
    given: &[Value],
    key: &str,
    at: &Where<'_>,
) -> Result<Vec<Value>, String> {
    let identity = |item: &Value| {
        if key.is_empty() {
            item.clone()
        } else {
            item[key].clone()
        }
    };
    let is_marker = |item: &&Value| item["$patch"] == "replace" && item[key].is_null();
    let old = if given.iter().any(|item| is_marker(&item)) {
        &[]
    } else {
        old
    };
    let mut untouched = Vec::from_iter(old.iter().enumerate());
    let mut patched = Vec::new();
    for item in given.iter().filter(|item| !is_marker(item)) {
        if identity(item).is_null() {
            return Err(format!(
                "each item of {} needs its `{key}`, by which it is merged",
                at.field
            ));
        }
        if item["$patch"] == "delete" {
            untouched.retain(|(_, old)| identity(old) != identity(item));
            continue;
        }
        let found = untouched
            .iter()
            .position(|(_, old)| identity(old) == identity(item))
            .map(|index| untouched.remove(index));
        let mut merged = found.map(|(_, old)| old.clone()).unwrap_or_default();
        merge(&mut merged, item, at)?;
        patched.push((found.map(|(place, _)| place), merged));
    }
    // As kubectl orders them: the patch's items in its order, each behind the untouched ones that stood before it.
    let (mut merged, mut untouched) = (Vec::new(), untouched.into_iter().peekable());
    for (place, item) in patched {
        while let Some((_, earlier)) =
            untouched.next_if(|(own, _)| place.is_some_and(|place| *own < place))
        {
            merged.push(earlier.clone());
        }
        merged.push(item);
    }
    merged.extend(untouched.map(|(_, item)| item.clone()));
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {x: a, z: b}, finalizers: [a/b]}, spec: {
        containers: [{name: a, image: a, args: [x], env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}],
                      ports: [{containerPort: 80, name: web}], volumeMounts: [{name: v, mountPath: /v}]}, {name: b, image: b}],
        tolerations: [{key: a}], hostAliases: [{ip: 203.0.113.1, hostnames: [a]}], volumes: [{name: v, emptyDir: {medium: Memory}}]}}";
    const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80, name: a}, {port: 81, name: b}]}}";
    const ACCOUNT: &str = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, secrets: [{name: a}], imagePullSecrets: [{name: a}]}";

    #[test]
    fn a_patch_that_doubles_the_object_is_cut_short() {
        let copies = Vec::from_iter((0..40).map(
            |n| serde_json::json!({"op": "copy", "from": "/spec", "path": format!("/spec/x{n}")}),
        ));
        let mut object = serde_json::json!({"spec": {"a": "x".repeat(100_000)}});
        assert!(
            operate(&mut object, &serde_json::from_value(copies.into()).unwrap())
                .unwrap_err()
                .contains("8 MiB")
        );
    }

    #[test]
    fn patches_agree_with_kubectl() {
        for (object, patch) in [
            (
                POD,
                "metadata: {labels: {x: null, w: c}, finalizers: [c/d, a/b]}",
            ),
            (
                POD,
                "spec: {containers: [{name: b, image: c}, {name: new, image: d}], tolerations: [{key: b}]}",
            ),
            (
                POD,
                "spec: {containers: [{name: a, args: [z], env: [{name: C, value: z}, {name: D}, {name: A, $patch: delete}]}]}",
            ),
            (
                POD,
                "spec: {containers: [{name: a, env: [{name: D}, {name: C, value: null}, {name: A}]}]}",
            ),
            (
                POD,
                "spec: {containers: [{name: a, ports: [{containerPort: 80, hostPort: 1}, {containerPort: 81}], volumeMounts: [{mountPath: /v, readOnly: true}]}]}",
            ),
            (
                POD,
                "spec: {containers: [{$patch: replace}, {name: only, image: a}], hostAliases: [{ip: 203.0.113.1, hostnames: [b]}]}",
            ),
            (
                POD,
                "spec: {volumes: [{name: v, $retainKeys: [name, secret], secret: {secretName: s}}], initContainers: [{name: i}]}",
            ),
            (
                POD,
                "{metadata: {labels: {$patch: replace, only: a}, $deleteFromPrimitiveList/finalizers: [a/b]}, spec: {volumes: [{name: v, emptyDir: {$patch: delete}}]}}",
            ),
            (
                POD,
                "[{op: add, path: /spec/containers/0/args/-, value: z}, {op: remove, path: /spec/containers/1}, {op: copy, from: /metadata/name, path: /spec/hostname}]",
            ),
            (
                SERVICE,
                "spec: {ports: [{port: 81, targetPort: 1}, {port: 82, name: c}]}",
            ),
            (
                ACCOUNT,
                "{secrets: [{name: b}], imagePullSecrets: [{name: b}]}",
            ),
        ] {
            let (mut ours, folder) = (
                yaml::read_single(object.as_bytes()).unwrap(),
                tempfile::tempdir().unwrap(),
            );
            std::fs::write(folder.path().join("a.json"), ours.to_string()).unwrap();
            let given = yaml::read_single(patch.as_bytes()).unwrap();
            let mut kubectl = Command::new(testbed::tools().join("kubectl"));
            kubectl.env_clear().current_dir(&folder).args([
                "patch",
                "--local",
                "-f",
                "a.json",
                "-o",
                "json",
                "-p",
                &given.to_string(),
            ]);
            let theirs = kubectl
                .args([
                    "--type",
                    if given.is_array() {
                        "json"
                    } else {
                        "strategic"
                    },
                ])
                .output()
                .unwrap();
            assert!(theirs.status.success(), "{patch}: {theirs:?}");
            Patcher::new(
                0,
                &Patch {
                    target: Some(Selector::default()),
                    patch: patch.into(),
                    optional: false,
                },
            )
            .unwrap()
            .apply(&mut ours)
            .unwrap();
            assert_eq!(
                ours,
                serde_json::from_slice::<Value>(&theirs.stdout).unwrap(),
                "{patch}"
            );
        }
    }
}
