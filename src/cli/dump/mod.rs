//! Reads a cluster from what kubectl, a support bundle or must-gather saved of it.

mod folder;
mod gaps;
mod objects;
#[cfg(test)]
mod tests;
mod text;
mod versions;
mod yaml;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;

pub use self::objects::may_be_custom;
use self::objects::{Found, NoObject, Type};
use super::load::{self, Loaded};
use crate::api::StoredPolicy;
use crate::model::{Key, Pod};
use crate::operators;
use crate::policy::Policy;
use crate::store::Kind;
use crate::text::clipped;

pub const HOW_TO_MAKE_ONE: &str = "kubectl get nodes,namespaces,pods,deployments,replicasets,statefulsets,pdb,pvc,pv,volumeattachments,configmaps,endpoints,jobs,services,resourcequotas,validatingwebhookconfigurations,mutatingwebhookconfigurations,apiservices -A -o json";
/// In bytes, not counting white space. The API server takes no request over 3 MiB.
const LARGEST_OBJECT: usize = 4 << 20;

/// A file of YAML or JSON, as JSON documents.
pub fn as_json(path: &Path) -> anyhow::Result<String> {
    Ok(text::to_json(&text::decode(&text::read(path)?))?.into_owned())
}

/// The objects of a file of manifests, without the fields that are null.
pub fn objects_in(path: &Path) -> anyhow::Result<Vec<Value>> {
    fn tidy(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.retain(|_, field| {
                tidy(field);
                !field.is_null()
            }),
            Value::Array(items) => items.iter_mut().for_each(tidy),
            _ => {}
        }
    }
    let mut all = Vec::new();
    objects::find(&as_json(path)?, None, &mut |Found { json, .. }| {
        all.extend(json.map(serde_json::from_str::<Value>).transpose()?);
        Ok(())
    })?;
    all.iter_mut().for_each(tidy);
    Ok(all)
}

pub fn read(paths: &[PathBuf]) -> anyhow::Result<Loaded> {
    let _progress = super::output::spinner("Reading the dump")?;
    let mut dump = Dump::new();
    for path in paths {
        if path.is_dir() {
            for file in folder::files(path) {
                let file = file.map_err(|error| unreadable(path, error.into()))?;
                dump.add_from_folder(&file).map_err(|error| unreadable(&file, error))?;
            }
        } else {
            let added = text::read(path).and_then(|bytes| dump.add(&text::decode(&bytes), None));
            added.map_err(|error| unreadable(path, error))?;
        }
    }
    dump.finish()
}

fn unreadable(path: &Path, error: anyhow::Error) -> anyhow::Error {
    let cause = clipped(&format!("{error:#}"), 512).into_owned();
    anyhow!("cannot read the dump {}: {cause}. Make one with: {HOW_TO_MAKE_ONE}", path.display())
}

struct Dump {
    loaded: Loaded,
    built_in: Vec<Kind>,
    seen: BTreeSet<Kind>,
    signs: gaps::Signs,
    /// Custom objects, and lists of them. The policy, which may come last, says which are read.
    custom: Vec<(Type, Option<Box<str>>)>,
}

impl Dump {
    fn new() -> Self {
        Self {
            loaded: Loaded::default(),
            built_in: load::kinds(&Policy::built_in(operators::catalog())).collect(),
            seen: BTreeSet::new(),
            signs: gaps::Signs::default(),
            custom: Vec::new(),
        }
    }

    /// Tolerates a bad file: a support bundle has many that hold no objects, or that redaction broke.
    fn add_from_folder(&mut self, file: &Path) -> anyhow::Result<()> {
        let bytes = text::read(file)?;
        let (text, assumed) = (text::decode(&bytes), folder::type_of(file, &self.built_in));
        let Err(error) = self.add(&text, assumed.as_ref()) else { return Ok(()) };
        if error.is::<NoObject>() || (assumed.is_none() && !text.contains("apiVersion")) {
            return Ok(());
        }
        // Without its pods, a node would look clear.
        if text.contains("nodeName") {
            return Err(error);
        }
        let left_out = format!("{}: {error:#}", file.display());
        self.loaded.unreadable.push(clipped(&left_out, 512).into());
        Ok(())
    }

    fn add(&mut self, text: &str, assumed: Option<&Type>) -> anyhow::Result<()> {
        let text = text::without_logs(text)?;
        let built_in = self.built_in.clone();
        objects::find(&text::to_json(&text)?, assumed, &mut |Found { of, json }| {
            json.into_iter().for_each(|json| self.signs.note(of, json));
            let is_policy = Kind::POLICY.reads(&of.api_version, &of.kind);
            let reads = |kind: &Kind| kind.is_custom && kind.reads(&of.api_version, &of.kind);
            if is_policy || !(may_be_custom(&of.api_version) || built_in.iter().any(reads)) {
                return self.decode(&built_in, of, json);
            }
            self.custom.push((of.clone(), json.map(Box::from)));
            Ok(())
        })
    }

    fn decode(&mut self, kinds: &[Kind], of: &Type, json: Option<&str>) -> anyhow::Result<()> {
        for kind in kinds.iter().filter(|kind| kind.reads(&of.api_version, &of.kind)) {
            self.seen.insert(*kind);
            let Some(json) = json else { continue };
            self.insert(*kind, json).with_context(|| {
                format!("{} {}", of.kind, objects::name_of(json).unwrap_or("without a name".into()))
            })?;
        }
        Ok(())
    }

    fn insert(&mut self, kind: Kind, json: &str) -> anyhow::Result<()> {
        let size = || json.bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
        ensure!(
            json.len() <= LARGEST_OBJECT || size() <= LARGEST_OBJECT,
            "it is larger than {} MiB, which no API server stores",
            LARGEST_OBJECT >> 20
        );
        let object = kind
            .decode(json, operators::pod_keys())
            .map_err(|error| anyhow!(objects::cause(&error)))?;
        object.into_iter().for_each(|object| self.loaded.snapshot.insert(object));
        Ok(())
    }

    fn finish(mut self) -> anyhow::Result<Loaded> {
        // Without pods, every node would look clear.
        if let Some(kind) =
            [Kind::NODE, Kind::POD].into_iter().find(|kind| !self.seen.contains(kind))
        {
            bail!("the dump has no {kind}. Make one with: {HOW_TO_MAKE_ONE}");
        }
        // The API server refuses any other name. Ignoring such a policy would let the user believe
        // that `check` had applied it.
        let (policies, name) = (&self.loaded.snapshot.policies, StoredPolicy::NAME);
        if let Some(policy) = policies.iter().find(|policy| policy.key != Key::global(name)) {
            bail!("the DrainPolicy {} must be named {name}, with no namespace", policy.key);
        }
        let policy = Policy::of(&self.loaded.snapshot, operators::catalog());
        let kinds: Vec<Kind> = load::kinds(&policy).collect();
        for (of, json) in std::mem::take(&mut self.custom) {
            self.decode(&kinds, &of, json.as_deref())?;
        }
        self.add_missing_uids();
        let doubts = self.signs.doubts(&self.loaded.snapshot)?;
        let lacking = gaps::lacking(&self.loaded, &policy, &self.seen);
        Ok(Loaded { lacking, doubts, ..self.loaded })
    }

    /// Tools that tidy or anonymise a dump remove UIDs, by which the engine tells pods apart.
    fn add_missing_uids(&mut self) {
        let snapshot = &mut self.loaded.snapshot;
        let without: Vec<Pod> =
            snapshot.pods.iter().filter(|pod| pod.uid.is("")).cloned().collect();
        for pod in without {
            snapshot.put_pod(Pod { uid: pod.key.to_string().as_str().into(), ..pod });
        }
    }
}
