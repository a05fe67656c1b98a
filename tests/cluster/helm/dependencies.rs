//! Where charts and their dependencies come from.

use super::*;
use crate::servers::{guarded, login, registry, serve_files};
use testbed::Web;

/// Packages a chart whose one object tells its name and version.
fn publish(t: &Test, name: &str, version: &str) {
    write_chart(
        t,
        &format!("src/{name}"),
        json!({"templates/a.yaml": config_map("{{ .Chart.Name }}", "{{ .Chart.Version }}")}),
    );
    t.sh(&format!(
        "helm package src/{name} --version {version} -d repo && helm repo index repo"
    ));
}

#[test]
fn dependencies_are_fetched_as_helm_would_and_the_lock_file_holds() {
    let t = Test::new();
    let web = Web::start(None, serve_files(t.folder()));
    let (_registry, address, _) = registry(&t);
    publish(&t, "cache", "1.1.0");
    publish(&t, "queue", "2.0.0");
    t.sh(&format!(
        "helm push --plain-http repo/queue-2.0.0.tgz oci://{address}/charts 2>&1"
    ));
    let (index, oci) = (
        format!("{}/repo", web.url),
        format!("oci://{address}/charts"),
    );
    let dependencies = json!([
        {"name": "cache", "version": "^1", "repository": index, "alias": "hot"},
        {"name": "cache", "version": "^1", "repository": index, "alias": "cold", "condition": "cold.enabled"},
        {"name": "queue", "version": "2.x", "repository": oci},
        {"name": "common", "version": "*", "repository": "file://../common"},
    ]);
    write_chart(
        &t,
        "git/common",
        json!({"templates/_a.tpl": "{{ define `greeting` }}hello{{ end }}"}),
    );
    let files = json!({
        "Chart.yaml": {"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": dependencies},
        "values.yaml": {"cold": {"enabled": false}},
        "templates/a.yaml": config_map("a", "{{ include `greeting` . }}"),
    });
    write_chart(&t, "git/app", files);
    t.sh("helm dependency update --plain-http git/app 2>&1 && rm -r git/app/charts");
    publish(&t, "cache", "1.2.0");

    let source = t.pack("git", "git").with("path", "app");
    t.bundle("app", spec(&source, json!({})));
    t.fails(
        "app",
        "SourceUnavailable",
        &["the dependency queue", "insecure: true"],
    );
    t.install(
        "app",
        spec(
            &source,
            json!({"repositories": [{"url": oci, "insecure": true}]}),
        ),
    );
    assert_eq!(
        ["hot", "queue", "a"].map(|name| value_of(&t, name)),
        ["1.1.0", "2.0.0", "hello"]
    );
    assert!(!t.exists("ConfigMap/cold"));

    t.write(
        "git/common/templates/_a.tpl",
        "{{ define `greeting` }}goodbye{{ end }}",
    );
    t.pack("git", "git");
    t.until_at("ConfigMap/a", "/data/key", "goodbye");

    t.sh("sed -i 's/\\^1/^1.2/' git/app/Chart.yaml");
    t.pack("git", "git");
    t.fails(
        "app",
        "RenderFailed",
        &["Chart.lock", "helm dependency update"],
    );
    t.sh("rm git/app/Chart.lock");
    t.pack("git", "git");
    t.until_at("ConfigMap/hot", "/data/key", "1.2.0");
}

#[test]
fn a_private_dependency_gets_the_login_of_its_repository() {
    let t = Test::new();
    let web = Web::start(Some(t.plane), guarded(serve_files(t.folder())));
    publish(&t, "cache", "1.1.0");
    t.apply(secret("login", login(&t, "right")));
    let dependency =
        json!({"name": "cache", "version": "1.1.0", "repository": format!("{}/repo", web.url)});
    let source = chart(
        &t,
        "app",
        json!({"Chart.yaml": {"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": [dependency]}}),
    );
    t.bundle("app", spec(&source, json!({})));
    t.fails("app", "SourceUnavailable", &["the dependency cache"]);
    t.install(
        "app",
        spec(
            &source,
            json!({"repositories": [{"url": web.url, "secretRef": {"name": "login"}}]}),
        ),
    );
    assert_eq!(value_of(&t, "cache"), "1.1.0");
}

#[test]
fn an_exact_version_in_a_registry_needs_no_tag_list() {
    let t = Test::new();
    let (_registry, address, front) = registry(&t);
    publish(&t, "app", "1.0.0+build.1");
    t.sh(&format!(
        "helm push --plain-http repo/app-*.tgz oci://{address}/charts 2>&1"
    ));
    t.apply(secret("login", login(&t, "right")));
    let repository = format!("{}/charts", front.url.replace("https", "oci"));
    t.install("app", json!({"sources": [{"chart": {"repository": repository, "name": "app", "version": "1.0.0+build.1", "secretRef": {"name": "login"}}}]}));
    assert_eq!(value_of(&t, "app"), "1.0.0+build.1");
    assert!(
        front
            .take_log()
            .iter()
            .all(|(asked, _)| !asked.path.contains("/tags/"))
    );
}

#[test]
fn charts_on_one_index_share_its_download_whether_it_is_yaml_or_json() {
    for flags in ["", "--json"] {
        let t = Test::new();
        let web = Web::start(None, serve_files(t.folder()));
        let names = ["a", "b", "c", "d"];
        names.iter().for_each(|name| publish(&t, name, "1.0.0"));
        t.sh(&format!("helm repo index repo {flags}"));
        for name in names {
            t.bundle(name, json!({"sources": [{"chart": {"repository": format!("{}/repo", web.url), "name": name}}]}));
        }
        names.iter().for_each(|name| drop(t.ready(name)));
        let mut log = web.take_log();
        log.retain(|(asked, status)| asked.path.ends_with("index.yaml") && *status == 200);
        assert_eq!(log.len(), 1);
    }
}

#[test]
fn each_chart_has_the_files_that_its_own_helmignore_leaves() {
    let t = Test::new();
    let listing = |name| config_map(name, "{{ range $path, $_ := .Files }}{{ $path }} {{ end }}");
    let others = json!({"a.md": "", "b.txt": "", "docs/c.md": "", "docs/d.txt": "", "deep/docs/e.txt": "", "deep/b.txt": "", "x1": "", "xa": ""});
    write_chart(&t, "git/common", others.clone());
    write_chart(
        &t,
        "git/common",
        json!({".helmignore": "docs/\r\ntemplates/dev.yaml\r\n", "templates/a.yaml": listing("common"), "templates/dev.yaml": "{{ fail `dev` }}"}),
    );
    write_chart(&t, "git/app", others);
    let dependency = json!({"name": "common", "version": "*", "repository": "file://../common"});
    let files = json!({
    "Chart.yaml": {"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": [dependency]},
    ".helmignore": "# rules\n*.md\n/b.txt\nx[^a]\nChart.lock\ncrds/kustomization.yaml",
    "crds/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}",
    "templates/a.yaml": listing("app"),
    });
    write_chart(&t, "git/app", files);
    t.install(
        "app",
        json!({"sources": [t.pack("git", "git").with("path", "app")]}),
    );
    let printed = t.sh("helm dependency build git/app && helm template git/app");
    for name in ["app", "common"] {
        assert_has(&printed, &[&format!("\"{}\"", value_of(&t, name))]);
    }
}
