//! Reads what `kubectl get -o yaml` or `-o json` wrote.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;

use super::load::{self, Loaded};
use crate::api::StoredPolicy;
use crate::engine::Policy;
use crate::model::Key;
use crate::store::{Fetch, Kind};

const LARGEST: u64 = 512 << 20;
pub const HOW_TO_MAKE_ONE: &str = "kubectl get nodes,namespaces,pods,deployments,replicasets,statefulsets,pdb,pvc,pv,volumeattachments,configmaps,endpoints -A -o json";

pub fn read(paths: &[PathBuf]) -> anyhow::Result<Loaded> {
    let _progress = super::output::spinner("Reading the dump")?;
    let mut dump = Dump::default();
    for path in paths {
        let added = bytes(path).and_then(|bytes| dump.add(&bytes));
        added.map_err(|error| {
            anyhow!(
                "cannot read the dump {}: {error:#}. Make one with: {HOW_TO_MAKE_ONE}",
                path.display()
            )
        })?;
    }
    dump.finish()
}

fn bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    let too_large =
        || format!("it is larger than {} MiB, so check the live cluster instead", LARGEST >> 20);
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        ensure!(std::fs::metadata(path)?.len() <= LARGEST, too_large());
        Box::new(std::fs::File::open(path)?)
    };
    let mut bytes = Vec::new();
    source.take(LARGEST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST, too_large());
    Ok(bytes)
}

fn documents(text: &str) -> anyhow::Result<Vec<Value>> {
    // JSON is YAML too, but far quicker to read as JSON, and its documents follow without a `---`.
    if text.trim_start().starts_with(['{', '[']) && !text.contains("\n---") {
        return serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<Result<_, _>>()
            .context("it is not valid JSON");
    }
    let any = usize::MAX;
    let budget = serde_saphyr::budget! { max_documents: any, max_nodes: any, max_events: any, max_total_scalar_bytes: any };
    let options =
        serde_saphyr::options! { budget: budget, strict_booleans: true, with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).context("it is not valid YAML")
}

#[derive(Default)]
struct Dump {
    loaded: Loaded,
    seen: BTreeSet<Kind>,
    /// Objects of no core kind. The policy, which may come last, says which of them are read.
    others: Vec<(String, String, Value)>,
}

impl Dump {
    fn add(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        // A byte order mark selects UTF-16, as PowerShell writes it.
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let documents = documents(&text)?;
        ensure!(documents.iter().any(|document| !document.is_null()), "it is empty");
        for (index, document) in
            documents.iter().enumerate().filter(|(_, document)| !document.is_null())
        {
            self.object(document, None).with_context(|| format!("document {}", index + 1))?;
        }
        Ok(())
    }

    /// The items of a typed list, such as a PodList, take their type from it.
    fn object(&mut self, object: &Value, inherited: Option<(&str, &str)>) -> anyhow::Result<()> {
        if let Some(items) = object.as_array() {
            return self.items(items, inherited);
        }
        let Some((api_version, kind)) =
            object["apiVersion"].as_str().zip(object["kind"].as_str()).or(inherited)
        else {
            // kubectl writes a List's kind after its items.
            bail!("it has no apiVersion and kind, so it is cut short or not a Kubernetes object");
        };
        if let Some(item) = kind.strip_suffix("List").filter(|_| object.get("items").is_some()) {
            let items = object["items"]
                .as_array()
                .map(Vec::as_slice)
                .or(object["items"].is_null().then_some(&[]));
            return self.items(
                items.context("its items are not a list")?,
                Some((api_version, item)).filter(|_| !item.is_empty()),
            );
        }
        if Kind::CORE.iter().any(|known| known.reads(api_version, kind)) {
            return self.decode(Kind::CORE, api_version, kind, object);
        }
        self.others.push((api_version.into(), kind.into(), object.clone()));
        Ok(())
    }

    fn decode(
        &mut self,
        kinds: &[Kind],
        api_version: &str,
        kind: &str,
        object: &Value,
    ) -> anyhow::Result<()> {
        for known in kinds.iter().filter(|known| known.reads(api_version, kind)) {
            let name = object["metadata"]["name"].as_str().unwrap_or("without a name");
            let decoded = known.decode(&object.to_string()).map_err(|error| {
                // The position is within the object's own JSON, not the file.
                let error = error.to_string();
                anyhow!("{kind} {name}: {}", error.split(" at line ").next().unwrap_or_default())
            })?;
            decoded.into_iter().for_each(|object| self.loaded.snapshot.insert(object));
            self.seen.insert(*known);
        }
        Ok(())
    }

    fn items(&mut self, items: &[Value], inherited: Option<(&str, &str)>) -> anyhow::Result<()> {
        items.iter().enumerate().try_for_each(|(index, item)| {
            self.object(item, inherited).with_context(|| format!("item {}", index + 1))
        })
    }

    fn finish(mut self) -> anyhow::Result<Loaded> {
        // Without pods, every node would look clear.
        if let Some(kind) =
            [Kind::NODE, Kind::POD].into_iter().find(|kind| !self.seen.contains(kind))
        {
            bail!("the dump has no {kind}. Make one with: {HOW_TO_MAKE_ONE}");
        }
        // The API server would refuse it. Left out, it would seem to have been tried.
        let (policies, name) = (&self.loaded.snapshot.policies, StoredPolicy::NAME);
        if let Some(policy) = policies.iter().find(|policy| policy.key != Key::global(name)) {
            bail!("the DrainPolicy {} must be named {name}, with no namespace", policy.key);
        }
        let policy = Policy::of(&self.loaded.snapshot);
        let kinds = policy.kinds();
        for (api_version, kind, object) in std::mem::take(&mut self.others) {
            self.decode(&kinds, &api_version, &kind, &object)?;
        }
        let lacking = load::kinds(&policy)
            .filter(|kind| !self.seen.contains(kind) && !matches!(kind.fetch, Fetch::Named(_)));
        Ok(Loaded { lacking: lacking.collect(), ..self.loaded })
    }
}
