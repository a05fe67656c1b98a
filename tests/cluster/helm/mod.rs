//! Charts behave as they do with Helm.

mod capabilities;
mod dependencies;
mod differential;
mod hooks;
mod import;
mod life;
mod lookup;
mod values;

use crate::support::*;

/// The usual way to keep a generated password.
const PASSWORD: &str = r#"
{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
"#;

/// Writes a chart into the folder of its name.
fn write_chart(t: &Test, folder: &str, files: Value) {
    let name = folder.rsplit('/').next().unwrap();
    t.write_all(
        folder,
        json!({"Chart.yaml": {"apiVersion": "v2", "name": name, "version": "1.0.0"}}),
    );
    t.write_all(folder, files);
}

/// Packs such a chart, and gives the source that names it.
fn chart(t: &Test, name: &str, files: Value) -> Value {
    write_chart(t, name, files);
    t.pack(name, name)
}

fn spec(source: &Value, helm: Value) -> Value {
    json!({"sources": [source.clone().with("helm", helm)]})
}

fn value_of(t: &Test, config_map: &str) -> String {
    text(&t.get(&format!("ConfigMap/{config_map}"))["data"]["key"]).into()
}

fn password(t: &Test) -> String {
    t.get("Secret/db")["data"]["password"]
        .as_str()
        .unwrap()
        .into()
}
