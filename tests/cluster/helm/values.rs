//! Values, and their schemas.

use super::*;
use crate::servers::serve_files;
use testbed::Web;

#[test]
fn a_target_path_means_what_it_means_to_helms_set() {
    let t = Test::new();
    let files = json!({
        "templates/a.yaml": config_map("a", "{{ toJson .Values | b64enc }}"),
        "prod.yaml": {"users": [{"name": "first"}, {"name": "second"}]},
    });
    let source = chart(&t, "app", files);
    t.apply(config_map("input", "x"));
    let paths = ["users[1].password", "grid[1][0]", r"a\.b.c"];
    let from =
        paths.map(|path| json!({"configMap": {"name": "input", "key": "key"}, "targetPath": path}));
    t.install(
        "app",
        spec(
            &source,
            json!({"valuesFiles": ["prod.yaml"], "valuesFrom": from}),
        ),
    );
    let flags = paths.map(|path| format!("--set '{path}=x'")).join(" ");
    assert_has(
        t.sh(&format!("helm template app ./app -f app/prod.yaml {flags}")),
        &[&value_of(&t, "a")],
    );
}

#[test]
fn a_schemas_references_are_fetched_under_the_address_rules() {
    let t = Test::new();
    let web = Web::start(None, serve_files(t.folder()));
    t.write_all("schemas", json!({"all.json": {"$defs": {"count": {"$ref": "count.json"}}}, "count.json": {"type": "integer"}}));
    let files = json!({
        "values.schema.json": {"properties": {"n": {"$ref": format!("{}/schemas/all.json#/$defs/count", web.url)}}},
        "templates/a.yaml": config_map("a", "1"),
    });
    let source = chart(&t, "app", files.clone());
    t.install("app", spec(&source, json!({"values": {"n": 1}})));
    t.bundle("app", spec(&source, json!({"values": {"n": "one"}})));
    t.fails("app", "RenderFailed", &["integer"]);

    let strict = Test::solo();
    let _controller = strict.controller(&[]);
    web.take_log();
    strict.bundle("app", spec(&chart(&strict, "app", files), json!({})));
    strict.fails(
        "app",
        "SourceUnavailable",
        &["loopback", "skipSchemaValidation"],
    );
    assert!(web.take_log().is_empty());
}
