//! Living with other owners.

use crate::support::*;

#[test]
fn an_object_of_someone_else_is_refused_and_stays_untouched() {
    let t = Test::new();
    let theirs = t.apply(config_map("a", "theirs"));
    t.install("first", json!({"resources": [config_map("b", "1")]}));
    t.bundle(
        "app",
        json!({"resources": [config_map("a", "ours"), config_map("c", "1")]}),
    );
    t.fails(
        "app",
        "OwnershipConflict",
        &["/a ", "managed by tester", "spec.adopt"],
    );
    t.bundle(
        "app",
        json!({"adopt": "Unowned", "resources": [config_map("b", "2")]}),
    );
    t.fails(
        "app",
        "OwnershipConflict",
        &[&format!("belongs to bundle {}/first", t.ns)],
    );
    t.delete("ManifestBundle/app");
    t.gone("ManifestBundle/app");
    assert_eq!(t.get("ConfigMap/a"), theirs);
    assert!(t.get("ConfigMap/b")["data"]["key"] == "1" && !t.exists("ConfigMap/c"));
}

#[test]
fn objects_of_helm_and_of_client_side_apply_are_adopted_and_dropped_fields_go() {
    let t = Test::new();
    let full = |name| config_map(name, "1").with("data/extra", "1");
    t.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: c, version: 1.0.0}",
    );
    t.write("chart/templates/a.yaml", format!("{:#}", full("helmed")));
    t.write("applied.json", full("applied"));
    t.sh("helm install old ./chart && kubectl apply -f applied.json");
    let uids = || ["ConfigMap/helmed", "ConfigMap/applied"].map(|what| t.uid(what));
    let before = uids();
    t.bundle(
        "app",
        json!({"resources": [full("helmed"), full("applied")]}),
    );
    t.fails("app", "OwnershipConflict", &["Helm release old"]);
    t.install(
        "app",
        json!({"adopt": "Unowned", "resources": [full("helmed"), full("applied")]}),
    );
    t.install(
        "app",
        json!({"resources": [config_map("helmed", "1"), config_map("applied", "1")]}),
    );
    assert_eq!(uids(), before);
    assert_eq!(
        ["ConfigMap/helmed", "ConfigMap/applied"].map(|what| t.get(what)["data"].take()),
        [json!({"key": "1"}), json!({"key": "1"})]
    );
}

#[test]
fn a_takeover_deletes_nothing_restarts_nothing_and_starts_no_fight() {
    let t = Test::new();
    t.install("old", json!({"resources": [deployment("web", "web"), config_map("a", "1").with("data/extra", "1")]}));
    let pod = t.list("Pod")[0]["metadata"]["uid"].take();
    t.install(
        "new",
        json!({"takeOverFrom": [{"name": "old"}], "resources": [deployment("web", "web"), config_map("a", "1")]}),
    );
    t.fails("old", "OwnershipConflict", &["/new has taken it over"]);
    t.delete("ManifestBundle/old");
    t.gone("ManifestBundle/old");
    assert_eq!(
        Vec::from_iter(t.list("Pod").iter().map(|pod| &pod["metadata"]["uid"])),
        [&pod]
    );
    assert_eq!(t.get("ConfigMap/a")["data"], json!({"key": "1"}));
}

#[test]
fn what_a_successor_wants_is_spared_until_it_is_taken_or_no_longer_wanted() {
    let t = Test::new();
    t.install("old", json!({"resources": config_maps(4)}));
    let (uid, successor) = (
        t.uid("ConfigMap/c1"),
        |wanted: &[Value]| json!({"suspend": true, "takeOverFrom": [{"name": "old"}], "resources": wanted}),
    );
    t.bundle("new", successor(&config_maps(3)[1..]));
    t.install("old", json!({"resources": config_maps(1)}));
    assert!(t.exists("ConfigMap/c2") && !t.exists("ConfigMap/c3"));
    t.bundle("new", successor(&[config_map("c1", "2")]));
    t.gone("ConfigMap/c2");
    t.delete("ManifestBundle/old");
    t.gone("ManifestBundle/old");
    t.install(
        "new",
        successor(&[config_map("c1", "2")]).with("suspend", false),
    );
    assert_eq!(t.uid("ConfigMap/c1"), uid);
}

#[test]
fn bundles_that_name_each_other_do_not_fight_and_an_object_can_come_back() {
    let t = Test::new();
    let spec = |other: &str, resources: Value| json!({"takeOverFrom": [{"name": other}], "resources": resources});
    t.install("left", spec("right", json!([config_map("a", "left")])));
    t.install(
        "right",
        spec(
            "left",
            json!([config_map("a", "right"), config_map("b", "1")]),
        ),
    );
    t.fails("left", "OwnershipConflict", &["has taken it over"]);
    assert_eq!(t.get("ConfigMap/a")["data"]["key"], "right");
    let uid = t.uid("ConfigMap/a");
    t.install("right", spec("left", json!([config_map("b", "1")])));
    t.ready("left");
    assert!(t.uid("ConfigMap/a") == uid && t.get("ConfigMap/a")["data"]["key"] == "left");
}

#[test]
fn two_bundles_label_one_node_and_each_takes_back_only_its_own() {
    let t = Test::new();
    let (node, path) = (
        |labels| {
            object(
                "v1",
                "Node",
                "stand-in",
                json!({"metadata": {"labels": labels}}),
            )
            .marked("apply", "Fields")
        },
        "Node/stand-in",
    );
    t.install(
        "one",
        json!({"resources": [node(json!({"one": "1"})), config_map("a", "1")]}),
    );
    t.install("two", json!({"resources": [node(json!({"two": "2"}))]}));
    t.bundle(
        "clash",
        json!({"resources": [node(json!({"kubernetes.io/os": "other"}))]}),
    );
    t.fails(
        "clash",
        "OwnershipConflict",
        &["kubernetes.io/os", "tester"],
    );
    t.sh("kubectl label node stand-in --overwrite two=edited");
    t.until_at(path, "/metadata/labels/two", "2");
    t.install("one", json!({"resources": [config_map("a", "1")]}));
    let labels = t.get(path)["metadata"]["labels"].take();
    assert!(labels["one"].is_null() && labels["two"] == "2");
    t.delete("ManifestBundle/two");
    t.gone("ManifestBundle/two");
    assert_eq!(
        t.get(path)["metadata"]["labels"],
        json!({"kubernetes.io/os": "linux"})
    );
}

#[test]
fn if_absent_creates_but_never_updates() {
    let t = Test::new();
    t.apply(config_map("theirs", "0"));
    let spec = |value| json!({"resources": (["ours", "theirs"].map(|name| config_map(name, value).marked("apply", "IfAbsent")))});
    t.install("app", spec("1"));
    t.patch("ConfigMap/ours", json!({"data": {"key": "edited"}}));
    t.install("app", spec("2"));
    assert!(
        t.get("ConfigMap/ours")["data"]["key"] == "edited"
            && t.get("ConfigMap/theirs")["data"]["key"] == "0"
    );
    for what in ["ConfigMap/ours", "ConfigMap/theirs"] {
        t.delete(what);
        t.until_at(what, "/data/key", "2");
    }
}

#[test]
fn recreation_is_opt_in_for_immutable_changes_only_and_validated_first() {
    let t = Test::new();
    let frozen = |value| config_map("a", value).with("immutable", true);
    t.install("app", json!({"resources": [frozen("1")]}));
    let uid = t.uid("ConfigMap/a");
    t.bundle("app", json!({"resources": [frozen("2")]}));
    t.fails(
        "app",
        "InvalidManifest",
        &["data cannot be changed", "OnImmutableChange"],
    );
    let recreated = frozen("2").marked("recreate", "OnImmutableChange");
    t.bundle(
        "app",
        json!({"resources": [recreated.clone().with("data/bad key", "1")]}),
    );
    t.fails("app", "InvalidManifest", &["bad key"]);
    assert_eq!(t.uid("ConfigMap/a"), uid);
    t.install("app", json!({"resources": [recreated]}));
    assert_eq!(t.get("ConfigMap/a")["data"]["key"], "2");
}
