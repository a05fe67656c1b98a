//! Removing members, and bundles.

use crate::support::*;

#[test]
fn a_dropped_object_is_pruned_after_a_wiped_status_and_a_restart_with_either_record_lost() {
    let t = Test::solo();
    for lost in ["annotations", "ledger"] {
        let controller = t.controller(&[]);
        t.install(
            "app",
            json!({"resources": [config_map("a", "1"), service("dropped")]}),
        );
        drop(controller);
        t.wipe_status("app");
        match lost {
            "ledger" => t.delete("Secret/manifestbundle.app.ledger"),
            _ => drop(t.patch(
                "ManifestBundle/app",
                json!({"metadata": {"annotations": null}}),
            )),
        }
        t.bundle("app", json!({"resources": [config_map("a", "1")]}));
        let _controller = t.controller(&[]);
        let bundle = t.ready("app");
        assert!(!t.exists("Service/dropped"));
        assert_eq!(
            bundle["metadata"]["annotations"]["applyset.kubernetes.io/contains-group-kinds"],
            "ConfigMap"
        );
    }
}

#[test]
fn a_broken_or_empty_render_prunes_nothing() {
    let t = Test::new();
    let spec = |text: &str| json!({"sources": [{"inline": text}]});
    t.install("app", spec(&config_map("a", "1").to_string()));
    t.bundle("app", spec(&format!("{}\n---\na: [", config_map("b", "1"))));
    t.fails("app", "InvalidManifest", &["sources[0] inline, line"]);
    t.bundle("app", json!({"sources": [{"configMap": {"name": "none"}}]}));
    t.fails("app", "SourceUnavailable", &[]);
    t.bundle("app", spec("# nothing"));
    t.fails("app", "PruneBlocked", &["allowEmpty"]);
    assert!(t.exists("ConfigMap/a") && !t.exists("ConfigMap/b"));
    t.install("app", spec("# nothing").with("pruneGuard/allowEmpty", true));
    assert!(!t.exists("ConfigMap/a"));
}

#[test]
fn a_large_prune_waits_for_the_approval_of_just_that_plan() {
    let t = Test::new();
    t.install("app", json!({"resources": config_maps(14)}));
    t.bundle("app", json!({"resources": config_maps(2)}));
    let stale = t.fails("app", "PruneBlocked", &["12 of 14"])["status"]["plan"]["revision"].take();
    t.bundle("app", json!({"resources": [config_map("c0", "2")]}));
    t.annotate("app", "approve", stale);
    let held = t.reconcile("app");
    assert_eq!(
        (
            &held["status"]["plan"]["delete"],
            &t.get("ConfigMap/c0")["data"]["key"]
        ),
        (&json!(13), &json!("1"))
    );
    t.sh(text(&condition(&held, "Ready")["message"])
        .lines()
        .next()
        .unwrap()
        .split_once("To go ahead: ")
        .unwrap()
        .1);
    assert!(t.ready("app")["status"]["plan"].is_null());
    assert!(!t.exists("ConfigMap/c1"));
}

#[test]
fn kept_objects_are_released_whole_and_can_be_taken_back() {
    let t = Test::new();
    let claim = |name| {
        object(
            "v1",
            "PersistentVolumeClaim",
            name,
            json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}),
        )
    };
    let resources = [
        config_map("a", "1"),
        claim("kept"),
        config_map("pinned", "1").marked("prune", "Disabled"),
        claim("free").marked("prune", "Enabled"),
    ];
    let spec = |count: usize| json!({"wait": false, "resources": resources[..count]});
    t.install("app", spec(4));
    let uid = t.uid("PersistentVolumeClaim/kept");
    t.install("app", spec(1));
    let released = t.get("ConfigMap/pinned");
    assert_eq!(
        (&released["data"]["key"], &released["metadata"]["labels"]),
        (&json!("1"), &Value::Null)
    );
    assert!(!t.exists("PersistentVolumeClaim/free"));
    t.bundle("other", spec(2).with("resources/0", config_map("b", "1")));
    t.fails(
        "other",
        "OwnershipConflict",
        &[&format!("left by bundle {}/app", t.ns)],
    );
    t.install("app", spec(2));
    let back = t.get("PersistentVolumeClaim/kept")["metadata"].take();
    assert_eq!(
        (
            text(&back["uid"]),
            text(&back["labels"]["manifestbundle.dev/name"])
        ),
        (uid.as_str(), "app")
    );
    assert!(back["annotations"]["manifestbundle.dev/released-by"].is_null());
}

#[test]
fn a_new_api_version_or_a_needless_namespace_is_the_same_object() {
    let t = Test::new();
    let (role, path) = (
        object(RBAC, "ClusterRole", &t.ns, json!({})),
        format!("ClusterRole/{}", t.ns),
    );
    t.install(
        "app",
        json!({"resources": [widget_crd(&t.ns), widget(&t.ns, "w"), role]}),
    );
    let before = (t.uid(&widget_path(&t.ns, "w")), t.uid(&path));
    let moved = widget(&t.ns, "w").with("apiVersion", format!("{}.example.com/v2", t.ns));
    t.install(
        "app",
        json!({"resources": [widget_crd(&t.ns), moved, role.with("metadata/namespace", "x")]}),
    );
    assert_eq!((t.uid(&widget_path(&t.ns, "w")), t.uid(&path)), before);
}

#[test]
fn copied_labels_never_authorise_a_delete() {
    let t = Test::new();
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    t.apply(config_map("copy", "1").with(
        "metadata/labels",
        t.get("ConfigMap/a")["metadata"]["labels"].take(),
    ));
    t.install("app", json!({"resources": [config_map("b", "1")]}));
    t.delete("ManifestBundle/app");
    t.gone("ManifestBundle/app");
    assert!(t.exists("ConfigMap/copy") && !t.exists("ConfigMap/a") && !t.exists("ConfigMap/b"));
}

#[test]
fn a_refused_delete_is_remembered_and_stops_no_other() {
    let t = Test::new();
    let rights = |verbs: &[&str]| {
        let rule =
            |resource, verbs| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
        t.apply(object(
            RBAC,
            "Role",
            "r",
            json!({"rules": [rule("configmaps", &["*"][..]), rule("services", verbs)]}),
        ));
    };
    rights(&["create", "patch"]);
    t.apply(binding("r", "Role", "r", &t.ns, "deployer"));
    let spec = |resources: Value| json!({"serviceAccountName": "deployer", "resources": resources});
    t.install(
        "app",
        spec(json!([
            config_map("a", "1"),
            config_map("b", "1"),
            service("s")
        ])),
    );
    t.bundle("app", spec(json!([config_map("a", "1")])));
    t.fails("app", "Forbidden", &["may not delete services"]);
    assert!(!t.exists("ConfigMap/b"));
    rights(&["*"]);
    t.ready("app");
    assert!(!t.exists("Service/s"));
}

#[test]
fn deletion_goes_in_reverse_order_and_waits_and_a_namesake_starts_afresh() {
    let t = Test::new();
    let spec = json!({"resources": [config_map("a", "1"), deployment("web", "web")]});
    t.install("app", spec.clone());
    t.patch(
        "Deployment/web",
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    );
    t.delete("ManifestBundle/app");
    t.fails("app", "Deleting", &["Deployment"]);
    assert!(t.exists("ConfigMap/a"));
    t.patch("Deployment/web", json!({"metadata": {"finalizers": null}}));
    t.gone("ManifestBundle/app");
    assert!(!t.exists("ConfigMap/a") && t.list("Secret").is_empty());
    t.install("app", spec);
    t.reconcile("app");
    assert!(t.exists("ConfigMap/a"));
}

#[test]
fn a_paused_controller_does_not_resurrect_a_deleted_bundle() {
    let t = Test::solo();
    let controller = t.controller(&[]);
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    controller.process.signal("STOP");
    t.delete("ConfigMap/a");
    t.patch(
        "ManifestBundle/app",
        json!({"metadata": {"finalizers": null}}),
    );
    t.delete("ManifestBundle/app");
    t.bundle("app", json!({"resources": [config_map("b", "1")]}));
    let audit = Audit::from_now(t.plane);
    controller.process.signal("CONT");
    t.ready("app");
    assert_eq!(t.member_writes(&audit), ["patch configmaps/b"]);
}

#[test]
fn orphan_leaves_members_and_prune_false_keeps_track_of_them() {
    let t = Test::new();
    t.install("app", json!({"resources": config_maps(3)}));
    t.install("app", json!({"prune": false, "resources": config_maps(2)}));
    assert!(t.exists("ConfigMap/c2"));
    t.install(
        "app",
        json!({"deletionPolicy": "Orphan", "resources": config_maps(2)}),
    );
    assert!(!t.exists("ConfigMap/c2"));
    t.delete("ManifestBundle/app");
    t.gone("ManifestBundle/app");
    assert_eq!(t.get("ConfigMap/c1")["metadata"]["labels"], Value::Null);
    assert_eq!(t.get("ConfigMap/c1")["data"]["key"], "1");
}

#[test]
fn pruning_waits_for_what_changed_to_be_healthy() {
    let t = Test::new();
    t.install(
        "app",
        json!({"resources": [config_map("old", "1"), deployment("web", "web")]}),
    );
    t.bundle("app", json!({"resources": [deployment("web", "missing")]}));
    t.fails("app", "Progressing", &["To be pruned once healthy", "old"]);
    assert!(t.exists("ConfigMap/old"));
    t.bundle(
        "app",
        json!({"resources": [deployment("web", "missing"), config_map("unrelated", "1")]}),
    );
    t.fails("app", "Progressing", &["To be pruned once healthy", "old"]);
    t.install("app", json!({"resources": [deployment("web", "web:2")]}));
    assert!(!t.exists("ConfigMap/old"));
}
