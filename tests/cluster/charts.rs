//! Popular charts, beside what Helm wrote for them.

use crate::support::*;

struct Chart<'a> {
    t: Test<'a>,
    name: &'a str,
    /// Helm's writes at each step, and which objects are hooks.
    helm: Value,
}

impl Chart<'_> {
    fn file(&self, ending: &str) -> String {
        corpus(&format!("charts/{}.{ending}", self.name))
            .display()
            .to_string()
    }

    fn apply(&self, values: &[&str]) {
        let values = Vec::from_iter(
            values
                .iter()
                .map(|key| json!({"configMap": {"name": "values", "key": key}})),
        );
        self.t.install(
            self.name,
            json!({"sources": [{"configMap": {"name": "chart"}, "helm": {"valuesFrom": values}}]}),
        );
    }

    /// The hooks must be created and deleted in Helm's order, on the same side of the other writes.
    fn assert_hooks_run_as_in_helm(&self, step: &str, run: impl FnOnce()) {
        let audit = Audit::from_now(self.t.plane);
        run();
        let mut requests = audit.requests();
        requests.retain(|request| {
            request.impersonated
                && request.is_write()
                && request.code < 300
                && request.resource != "customresourcedefinitions"
        });
        requests.retain(|request| !request.uri.contains("fieldManager=manifest-bundle-ttl"));
        let ours = requests.iter().map(|request| {
            let verb = if request.code == 201 {
                "create"
            } else {
                &request.verb
            };
            (verb, format!("{}/{}", request.resource, request.name))
        });
        let helms = items(&self.helm[step]["writes"])
            .iter()
            .filter(|write| !text(&write[1]).starts_with("CustomResourceDefinition/"));
        assert_eq!(
            self.outline(ours),
            self.outline(helms.map(|write| (text(&write[0]), as_resource(&write[1])))),
            "{step}"
        );
    }

    fn outline<'a>(&self, writes: impl Iterator<Item = (&'a str, String)>) -> Vec<String> {
        let hooks = Vec::from_iter(items(&self.helm["hooks"]).iter().map(as_resource));
        let mut lines = Vec::from_iter(writes.map(|(verb, object)| {
            if hooks.contains(&object) {
                format!("{verb} {object}")
            } else {
                "members".into()
            }
        }));
        lines.dedup();
        lines
    }
}

/// `Job/a` as `jobs/a`.
fn as_resource(object: &Value) -> String {
    text(object).to_lowercase().replacen('/', "s/", 1)
}

/// On a control plane of its own, since charts register webhooks.
fn lives_as_with_helm(name: &str) {
    let plane = Plane::with_workloads();
    let _controller = Controller::start(&plane, controller_program(), &[]);
    plane
        .admin
        .apply("", &object("v1", "Namespace", name, json!({})));
    plane.empower(name, "default");
    let helm = serde_json::from_slice(
        &std::fs::read(corpus(&format!("charts/{name}.helm.json"))).unwrap(),
    )
    .unwrap();
    let chart = Chart {
        t: Test::in_namespace(&plane, name),
        name,
        helm,
    };
    let t = &chart.t;
    t.sh(&format!(
        "kubectl create configmap chart --from-file={}",
        chart.file("tgz")
    ));
    t.sh(&format!(
        "kubectl create configmap values --from-file=install={} --from-file=upgrade={}",
        chart.file("values.yaml"),
        chart.file("upgrade.yaml")
    ));

    chart.assert_hooks_run_as_in_helm("install", || chart.apply(&["install"]));
    let audit = Audit::from_now(&plane);
    t.reconcile(name);
    assert_eq!(t.member_writes(&audit), [""; 0]);
    chart.assert_hooks_run_as_in_helm("upgrade", || chart.apply(&["install", "upgrade"]));
    chart.assert_hooks_run_as_in_helm("uninstall", || {
        t.delete(&format!("ManifestBundle/{name}"));
        t.gone(&format!("ManifestBundle/{name}"));
    });
    assert_eq!(t.sh("kubectl get deployments,jobs,serviceaccounts,clusterroles -A -l manifestbundle.dev/name -o name"), "");
}

#[test]
#[ignore = "needs BUNDLE_CORPUS"]
fn ingress_nginx() {
    lives_as_with_helm("ingress-nginx");
}

#[test]
#[ignore = "needs BUNDLE_CORPUS"]
fn kube_prometheus_stack() {
    lives_as_with_helm("kube-prometheus-stack");
}
