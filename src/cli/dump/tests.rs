use serde_json::json;

use super::*;
use crate::engine::scene::Scene;

fn objects() -> Vec<Value> {
    Scene::new(2).built(|s| s.postgres(1)).objects
}

fn list() -> Value {
    json!({"apiVersion": "v1", "items": objects(), "kind": "List"})
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn load(bytes: &[u8]) -> anyhow::Result<Loaded> {
    let mut dump = Dump::default();
    dump.add(bytes)?;
    dump.finish()
}

#[test]
fn a_dump_reads_the_same_however_it_was_saved() {
    let typed = |kind: &str| {
        let mut items = objects().into_iter().filter(|object| object["kind"] == kind);
        let bare: Vec<Value> = items
            .clone()
            .map(|item| {
                crate::model::fixtures::with(item, json!({"kind": null, "apiVersion": null}))
            })
            .collect();
        json!({"apiVersion": items.next_back().unwrap()["apiVersion"], "kind": format!("{kind}List"), "items": bare}).to_string()
    };
    let forms = [
        yaml(&list()),
        format!(
            "# saved by hand\n---\n{}---\n",
            objects().iter().map(yaml).collect::<Vec<_>>().join("---\n")
        ),
        format!("{:#}\n", list()),
        objects().iter().map(|object| format!("{object:#}\n")).collect(),
        ["Node", "Pod", "StatefulSet"].map(typed).join("\n---\n"),
    ];
    let expected = crate::testing::snapshot(&objects()).unwrap();
    for text in forms {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 =
            |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect::<Vec<u8>>();
        for bytes in [
            text.clone().into_bytes(),
            windows.clone().into_bytes(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            let Loaded { snapshot, lacking, .. } =
                load(&bytes).unwrap_or_else(|error| panic!("{error:#}: {text}"));
            assert!(
                snapshot.pods.iter().eq(expected.pods.iter())
                    && snapshot.nodes.iter().eq(expected.nodes.iter())
            );
            assert!(lacking.contains(&Kind::BUDGET) && !lacking.contains(&Kind::STATEFUL_SET));
        }
    }
}

#[test]
fn a_broken_dump_is_refused_with_its_cause() {
    let (json, yaml) = (list().to_string(), yaml(&list()));
    let policy = r#"{"apiVersion": "drainguard.dev/v1alpha1", "kind": "DrainPolicy", "metadata": {"name": "mine"}}"#;
    let table = [
        (json.clone() + policy, "the DrainPolicy mine must be named default"),
        (String::new(), "it is empty"),
        ("NAME   STATUS\nn1     Ready\n".into(), "not a Kubernetes object"),
        (json[..json.len() / 2].into(), "not valid JSON: EOF"),
        (yaml[..yaml.find("kind: List").unwrap()].into(), "cut short"),
        (yaml.repeat(2), "not valid YAML"),
        (json.replace("\"8Gi\"", "\"lots\""), r#"item 1: Node n1: "lots" is not a quantity"#),
        (json.replace("\"Pod\"", "\"Other\""), "the dump has no pods"),
        ("[".repeat(100_000), "recursion limit"),
    ];
    for (text, cause) in table {
        let error = format!("{:#}", load(text.as_bytes()).err().unwrap());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_dump_past_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(LARGEST + 1).unwrap();
    assert!(bytes(file.path()).unwrap_err().to_string().contains("larger than 512 MiB"));
}
