//! The bundle's own status.

use crate::support::*;

fn add_foreign(t: &Test) {
    let condition = json!({"type": "Theirs", "status": "True"});
    let patch = json!([{"op": "add", "path": "/status/conditions/-", "value": condition}, {"op": "add", "path": "/status/custom", "value": {"a": 1}}]);
    t.patch("ManifestBundle/app/status", patch);
}

#[test]
fn merge_keeps_what_others_wrote_and_replace_does_not() {
    let t = Test::new();
    let first = t.install("app", json!({"resources": [config_map("a", "1")]}));
    add_foreign(&t);
    let merged = t.install("app", json!({"resources": [config_map("a", "2")]}));
    assert_eq!(
        (
            &condition(&merged, "Theirs")["status"],
            &merged["status"]["custom"]
        ),
        (&json!("True"), &json!({"a": 1}))
    );
    assert_eq!(
        condition(&merged, "Ready")["lastTransitionTime"],
        condition(&first, "Ready")["lastTransitionTime"]
    );
    assert_ne!(
        merged["status"]["lastAppliedRevision"],
        first["status"]["lastAppliedRevision"]
    );

    t.install(
        "app",
        json!({"statusPolicy": "Replace", "resources": [config_map("a", "2")]}),
    );
    add_foreign(&t);
    let replaced = t.until_at("ManifestBundle/app", "/status/custom", Value::Null);
    let kinds = Vec::from_iter(
        items(&replaced["status"]["conditions"])
            .iter()
            .map(|condition| text(&condition["type"])),
    );
    assert_eq!(kinds, ["Ready", "Applied", "Healthy", "Drifted"]);
}

#[test]
fn the_schema_refuses_invalid_conditions_and_a_new_bundle_never_looks_current() {
    let t = Test::solo();
    assert_eq!(
        t.try_bundle("app", json!({})).unwrap()["status"]["observedGeneration"],
        -1
    );
    let good = json!({"type": "A", "status": "True"});
    for bad in [
        json!([good, good]),
        json!([good.clone().with("status", "Yes")]),
        json!([good.clone().with("reason", "no way")]),
        json!([good.clone().with("lastTransitionTime", "noon")]),
    ] {
        let answer = t.plane.admin.try_patch(
            &t.path("ManifestBundle/app/status"),
            &json!({"status": {"conditions": bad}}),
        );
        assert_has(answer.unwrap_err(), &["422"]);
    }
}

#[test]
fn a_suspended_bundle_is_left_alone_until_it_is_resumed() {
    let t = Test::new();
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    t.bundle(
        "app",
        json!({"suspend": true, "resources": [config_map("a", "2")]}),
    );
    t.fails("app", "Suspended", &[]);
    t.delete("ConfigMap/a");
    t.bundle(
        "app",
        json!({"suspend": true, "resources": [config_map("a", "3")]}),
    );
    t.fails("app", "Suspended", &[]);
    assert!(!t.exists("ConfigMap/a"));
    t.install("app", json!({"resources": [config_map("a", "3")]}));
    assert_eq!(t.get("ConfigMap/a")["data"]["key"], "3");
}

#[test]
fn a_fix_made_during_a_suspension_is_not_undone_on_the_way_to_its_commit() {
    let t = Test::new();
    t.install("app", json!({"resources": [config_map("a", "broken")]}));
    t.sh("kubectl bundle suspend app");
    t.fails("app", "Suspended", &[]);
    t.patch("ConfigMap/a", json!({"data": {"key": "fixed"}}));
    t.patch(
        "ManifestBundle/app",
        json!({"spec": {"resources": [config_map("a", "fixed")]}}),
    );
    let audit = Audit::from_now(t.plane);
    t.sh("kubectl bundle resume app");
    t.ready("app");
    assert_eq!(t.member_writes(&audit), ["patch configmaps/a"]);
}
