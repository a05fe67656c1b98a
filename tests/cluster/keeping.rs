//! Data is never lost by surprise.

use crate::support::*;

fn recreatable(object: Value) -> Value {
    object.marked("recreate", "OnImmutableChange")
}

#[test]
fn a_recreated_stateful_set_keeps_its_pods_and_claims() {
    let t = Test::new();
    let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let set = recreatable(deployment("db", "db"))
        .with("kind", "StatefulSet")
        .with("spec/volumeClaimTemplates", json!([claim]));
    let set = set.with(
        "spec/persistentVolumeClaimRetentionPolicy/whenDeleted",
        "Delete",
    );
    t.install(
        "app",
        json!({"resources": [set.clone().with("spec/serviceName", "old")]}),
    );
    t.until_at(
        "PersistentVolumeClaim/data-db-0",
        "/metadata/ownerReferences/0/kind",
        "StatefulSet",
    );
    let kept = || [t.uid("Pod/db-0"), t.uid("PersistentVolumeClaim/data-db-0")];
    let before = kept();

    let spec = |service: &str, policy: &str| json!({"resources": [set.clone().with("spec/serviceName", service).with("spec/persistentVolumeClaimRetentionPolicy/whenDeleted", policy)]});
    t.bundle("app", spec("new", "Delete"));
    t.fails(
        "app",
        "InvalidManifest",
        &["would delete its claims", "Retain"],
    );

    t.install("app", spec("old", "Retain"));
    t.install("app", spec("new", "Retain"));
    t.until_at(
        "Pod/db-0",
        "/metadata/ownerReferences/0/uid",
        t.uid("StatefulSet/db"),
    );
    assert_eq!(kept(), before);
    assert_eq!(
        t.list("Event?fieldSelector=reason=DriftRepaired"),
        [Value::Null; 0]
    );
}

#[test]
fn any_recreated_object_keeps_what_it_owns() {
    let t = Test::new();
    let parent = |value| json!({"resources": [recreatable(config_map("parent", value)).with("immutable", true)]});
    t.install("app", parent("1"));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": t.uid("ConfigMap/parent")});
    t.apply(secret("child", json!({})).with("metadata/ownerReferences", json!([owner])));
    t.install("app", parent("2"));
    t.until_at("Secret/child", "/metadata/ownerReferences", Value::Null);
}

#[test]
fn a_custom_resource_is_gone_before_its_operator_at_a_prune_and_at_a_deletion() {
    for is_prune in [true, false] {
        let t = Test::new();
        let staying = [widget_crd(&t.ns), config_map("a", "1")];
        t.install("app", json!({"resources": [staying[0], staying[1], deployment("operator", "operator"), widget(&t.ns, "w")]}));
        let path = widget_path(&t.ns, "w");
        t.patch(
            &path,
            json!({"metadata": {"finalizers": ["example.com/clean-up"]}}),
        );
        if is_prune {
            t.bundle("app", json!({"resources": staying}));
        } else {
            t.delete("ManifestBundle/app");
        }
        t.fails(
            "app",
            if is_prune { "Progressing" } else { "Deleting" },
            &["Widget", "finalizers"],
        );
        assert!(t.exists("Deployment/operator"));
        t.patch(&path, json!({"metadata": {"finalizers": null}}));
        t.gone("Deployment/operator");
    }
}

#[test]
fn an_ignored_field_stays_with_its_item() {
    let images = |t: &Test| {
        t.sh("kubectl get deployment web -o jsonpath='{.spec.template.spec.containers[*].image}'")
    };
    for (rule, expected) in [
        (
            json!({"paths": ["/spec/template/spec/containers/0/image"]}),
            "proxy web:1",
        ),
        (
            json!({"paths": ["/spec/template/spec/containers/[name=main]/image"]}),
            "proxy web:2",
        ),
        (json!({"managers": ["updater"]}), "proxy web:2"),
    ] {
        let t = Test::new();
        let spec = |web: Value| json!({"drift": {"ignore": [rule]}, "resources": [web]});
        t.install("app", spec(deployment("web", "web:1")));
        t.sh("kubectl set image deployment/web main=web:2 --field-manager=updater");
        t.reconcile("app");
        assert_eq!(images(&t), "web:2");
        let containers =
            json!([{"name": "proxy", "image": "proxy"}, {"name": "main", "image": "web:1"}]);
        t.install(
            "app",
            spec(deployment("web", "").with("spec/template/spec/containers", containers)),
        );
        assert_eq!(images(&t), expected);
    }
}

#[test]
fn deleted_records_are_written_again() {
    let t = Test::solo();
    let controller = t.controller(&[]);
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    t.reconcile("app");
    t.sh("kubectl delete secrets -l manifestbundle.dev/storage-of --wait=false");
    t.event("RecordsRestored", &[]);
    t.until("Secret", |secrets| items(&secrets["items"]).len() == 2);
    drop(controller);

    let _controller = t.controller(&[]);
    t.install("app", json!({"resources": [config_map("a", "2")]}));
    t.sh("kubectl bundle rollback app --wait");
    assert_eq!(t.get("ConfigMap/a")["data"]["key"], "1");
}

#[test]
fn a_suspension_that_has_run_out_does_not_disarm_the_next() {
    let t = Test::new();
    let spec = json!({"resources": [config_map("a", "1")]});
    t.install("app", spec.clone());
    t.sh("kubectl bundle suspend app --for 1s");
    t.until_at("ManifestBundle/app", "/spec/suspend", Value::Null);
    t.patch("ManifestBundle/app", json!({"spec": {"suspend": true}}));
    t.fails("app", "Suspended", &[]);

    // What a manifest declares is not ours to remove.
    let declared = spec.with("suspendUntil", "2020-01-01T00:00:00Z");
    t.install("app", declared.clone().with("suspend", false));
    assert_has(
        t.try_bundle("app", declared.with("suspend", true))
            .unwrap_err(),
        &["earlier suspension"],
    );
}
