//! Waves and dependencies.

use crate::support::*;

#[test]
fn a_migration_holds_the_next_wave_and_is_not_run_again_after_its_ttl() {
    let t = Test::solo();
    let controller = t.controller(&[]);
    let migration = job("migrate", "slow")
        .with("spec/ttlSecondsAfterFinished", 0)
        .marked("wave", "-1");
    t.bundle(
        "app",
        json!({"resources": [config_map("a", "1"), migration]}),
    );
    t.fails("app", "Progressing", &["wave 0 waits for Job"]);
    t.until("Pod", |pods| {
        pods["items"][0]["status"]["phase"] == "Running"
    });
    assert!(!t.exists("ConfigMap/a"));
    t.sh("kubectl annotate pod --all finish=now");
    t.ready("app");
    t.gone("Job/migrate");

    drop(controller);
    t.wipe_status("app");
    let audit = Audit::from_now(t.plane);
    let _controller = t.controller(&[]);
    t.install(
        "app",
        json!({"resources": [config_map("a", "2"), migration]}),
    );
    assert_eq!(t.member_writes(&audit), ["patch configmaps/a"]);
}

#[test]
fn dependencies_on_bundles_and_objects_are_woken_by_watches() {
    let t = Test::new();
    let flag = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "flag", "readyExpr": "self.data.key == 'go'"});
    t.bundle(
        "app",
        json!({"dependsOn": [{"name": "base"}, flag], "resources": [widget(&t.ns, "w")]}),
    );
    t.fails(
        "app",
        "DependencyNotReady",
        &["ManifestBundle", "base: it does not exist"],
    );
    t.install(
        "base",
        json!({"resources": [widget_crd(&t.ns), config_map("flag", "stop")]}),
    );
    t.fails("app", "DependencyNotReady", &["'go'` is false"]);
    t.install(
        "base",
        json!({"resources": [widget_crd(&t.ns), config_map("flag", "go")]}),
    );
    t.ready("app");
}

#[test]
fn a_cycle_is_reported_with_its_path() {
    let t = Test::new();
    for (name, next) in [("a", "b"), ("b", "c"), ("c", "a")] {
        t.bundle(name, json!({"dependsOn": [{"name": next}]}));
    }
    t.fails(
        "a",
        "DependencyCycle",
        &[&"NS/a -> NS/b -> NS/c -> NS/a".replace("NS", &t.ns)],
    );
    t.bundle("c", json!({}));
    t.ready("a");
}

#[test]
fn a_bundle_of_bundles_goes_in_and_out_in_the_order_of_their_dependencies() {
    let t = Test::new();
    let app = bundle(
        "app",
        json!({"dependsOn": [{"name": "base"}], "resources": [config_map("app", "1")]}),
    );
    t.install("root", json!({"resources": [app, bundle("base", json!({"resources": [config_map("base", "1")]}))]}));
    t.patch(
        "ConfigMap/app",
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    );
    t.delete("ManifestBundle/root");
    t.fails("app", "Deleting", &["ConfigMap"]);
    t.fails("base", "Deleting", &["/app, which depends on this one"]);
    assert!(t.exists("ConfigMap/base"));
    t.patch("ConfigMap/app", json!({"metadata": {"finalizers": null}}));
    t.gone("ManifestBundle/root");
    assert!(!t.exists("ConfigMap/base"));
}
