use serde_json::{Value, json};

use super::*;
use crate::model::fixtures::{labels, with};
use crate::scene::Scene;

const LOG: &str = "
==== START logs for container main of pod db/pg-0 ====
---
{\"kind\": \"Pod\", half a line==== END logs for container main of pod db/pg-0 ====
";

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
    let mut dump = Dump::new();
    dump.add(&text::decode(bytes), None)?;
    dump.finish()
}

#[test]
fn a_dump_reads_the_same_however_it_was_saved() {
    let typed = |kind: &str| {
        let mut items = objects().into_iter().filter(|object| object["kind"] == kind);
        let bare: Vec<Value> = items
            .clone()
            .map(|item| with(item, json!({"kind": null, "apiVersion": null})))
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
        ["Node", "Pod", "StatefulSet"].map(typed).join(LOG) + "\nCluster info dumped to here\n",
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
        ("[".repeat(100_000), "not valid JSON"),
        ("[".repeat(100_000) + &"]".repeat(100_000), "nested more than 8 deep"),
        ("- ".repeat(200) + "a", "nested more than 128 deep"),
        ("a: &a [*a]".into(), "Recursive reference not allowed here at line 1"),
        (
            format!("a: &a {}\nb: [{}]", "x".repeat(1 << 19), "*a,".repeat(1 << 17)),
            "aliases expand",
        ),
        (json.clone() + &LOG[..LOG.len() / 2], "cut short within a container's log"),
        (json.replacen("\"8Gi\"", &format!("[{}0]", "0,".repeat(3 << 20)), 1), "than 4 MiB"),
    ];
    for (text, cause) in table {
        // As much stack as the main thread has, where dumps are read.
        let reader = std::thread::Builder::new().stack_size(8 << 20);
        let error = reader.spawn(move || load(text.as_bytes()).err()).unwrap().join().unwrap();
        let error = format!("{:#}", error.unwrap());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_dump_past_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(text::LARGEST + 1).unwrap();
    assert!(text::read(file.path()).unwrap_err().to_string().contains("larger than 512 MiB"));
}

#[test]
#[rustfmt::skip]
fn yaml_keeps_the_spelling_of_text() {
    let table = [
        ("name: 1234e567", json!({"name": "1234e567"})),
        ("[1e3, 0x1F, 007, 1_000, .inf, no]", json!(["1e3", "0x1F", "007", "1_000", ".inf", "no"])),
        ("[3, -1, 0.5, true, ~, '3', !!str 3]", json!([3, -1, 0.5, true, null, "3", "3"])),
        ("labels: {a: 1.10, b: true, 3: c}", json!({"labels": {"a": "1.10", "b": "true", "3": "c"}})),
        ("labels: {a: {b: 1}}", json!({"labels": {"a": {"b": 1}}})),
        ("é: &x 1e999 # hash\nlabels: {<<: {a: 1.10}, b: *x}", json!({"é": "1e999", "labels": {"a": "1.10", "b": "1e999"}})),
        ("{null: !!binary gIA=, a: !own b, c: 2030-01-01, d: nan, e: \"\\0\"}", json!({"null": "gIA=", "a": "b", "c": "2030-01-01", "d": "nan", "e": "\0"})),
        ("a: &x {b: 1}\nc: *x", json!({"a": {"b": 1}, "c": {"b": 1}})),
        ("{<<: [{a: 1, b: 1}, {b: 2, c: 2}], a: 3}", json!({"a": 3, "b": 1, "c": 2})),
        ("a: |\n  x,\n  \"y\"\nb: []", json!({"a": "x,\n\"y\"\n", "b": []})),
    ];
    for (text, expected) in table {
        let json = super::yaml::to_json(text).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), expected, "{text}");
    }
}

#[test]
fn an_empty_list_is_no_lack_and_pods_need_no_uids() {
    let pods = Scene::new(2).built(|s| s.postgres(2)).objects.into_iter();
    let pods = pods.filter(|object| object["kind"] != "StatefulSet");
    let tidied: Vec<Value> = pods.map(|it| with(it, json!({"metadata": {"uid": null}}))).collect();
    for items in [json!([]), Value::Null] {
        let empty = json!({"apiVersion": "apps/v1", "kind": "StatefulSetList", "items": items});
        let loaded = load(format!("{}{empty}", json!(tidied)).as_bytes()).unwrap();
        assert!(!loaded.lacking.contains(&Kind::STATEFUL_SET));
        let uids: BTreeSet<_> = loaded.snapshot.pods.iter().map(|it| it.uid.to_name()).collect();
        assert_eq!(uids.len(), 2);
    }
}

#[test]
fn a_folder_is_read_whatever_else_it_holds() {
    let of = |kind: &str| Vec::from_iter(objects().into_iter().filter(|it| it["kind"] == kind));
    let bare = |kind| {
        let untyped = |object| with(object, json!({"kind": null, "apiVersion": null}));
        Value::from_iter(of(kind).into_iter().map(untyped)).to_string()
    };
    let older = with(of("Pod").remove(0), labels(json!({"from": "a log"})));
    let files = [
        ("cluster-resources/nodes.json", bare("Node")),
        ("cluster-resources/pods/nodes.json", bare("Pod")),
        ("cluster-resources/pods/empty.json", "null".into()),
        ("cluster-resources/pods-errors.json", r#"["forbidden"]"#.into()),
        ("cluster-resources/pod-disruption-budgets/db.json", "[]".into()),
        ("namespaces/db/apps/statefulsets.YAML", yaml(&of("StatefulSet")[0])),
        ("namespaces/db/pg-0/logs.txt", older.to_string()),
        ("node-metrics/n1.json", r#"{"node": {"nodeName": "n1"}}"#.into()),
        ("not.json", "plain text: {".into()),
        ("redacted.yaml", "apiVersion: v1\nkind: Secret\ndata: ***HIDDEN***".into()),
    ];
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    files.iter().for_each(|(name, text)| write(name, text));
    std::os::unix::fs::symlink(folder.path(), folder.path().join("loop")).unwrap();

    let Loaded { snapshot, lacking, unreadable, .. } = read(&[folder.path().into()]).unwrap();
    let expected = crate::testing::snapshot(&objects()).unwrap();
    assert!(snapshot.pods.iter().eq(expected.pods.iter()));
    assert!(snapshot.nodes.iter().eq(expected.nodes.iter()));
    assert!(snapshot.stateful_sets.iter().eq(expected.stateful_sets.iter()));
    assert!(!lacking.contains(&Kind::BUDGET));
    assert!(matches!(&unreadable[..], [one] if one.contains("redacted.yaml")), "{unreadable:?}");

    let pods = bare("Pod");
    write("cluster-resources/pods/db.json", &pods[..pods.len() - 1]);
    let error = read(&[folder.path().into()]).err().unwrap().to_string();
    assert!(error.contains("pods/db.json: it is not valid JSON"), "{error}");
}

#[test]
fn what_is_wrong_with_a_dump_is_named_and_nothing_else() {
    let of = |kind: &str, version: &str, namespace: &str, name: &str| json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": namespace, "name": name}});
    let root = |namespace| of("ConfigMap", "v1", namespace, "kube-root-ca.crt");
    let base = [of("Node", "v1", "", "n1"), of("Pod", "v1", "shop", "web")];
    let with = |more: &[Value]| load(json!([&base[..], more].concat()).to_string().as_bytes());

    assert!(with(&[]).unwrap().caveats()[0].contains("without -A"));
    assert!(with(&[root("shop")]).err().unwrap().to_string().contains("only one namespace"));
    let documented =
        [root("shop"), root("default"), of("APIService", "apiregistration.k8s.io/v1", "", "v1.")];
    assert_eq!(with(&documented).unwrap().caveats(), [""; 0]);

    let mut old = of("PodDisruptionBudget", "policy/v1beta1", "shop", "all");
    old["spec"] = json!({"selector": {}});
    let Loaded { snapshot, lacking, .. } = with(&[old]).unwrap();
    assert!(
        !lacking.contains(&Kind::BUDGET) && snapshot.budgets.iter().all(|it| it.selector.is_none())
    );

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("dump.tar.xz"), b"\xfd7zXZ\0\0").unwrap();
    assert!(
        read(&[folder.path().join("dump.tar.xz")]).err().unwrap().to_string().contains("unpack it")
    );
}
