//! Keeps the cluster's unfinished rolls in one ConfigMap. Each write is under that object's version,
//! so a roll only ever acts on what the others have stored.

use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::api::{Checkpoint, Roll};
use crate::cluster::access::Right;
use crate::cluster::{ApiError, NAME, bounded};
use crate::roll::migration::Annotated;
use crate::text::word;

/// Every cluster has it, and only its administrators can write there.
const NAMESPACE: &str = "kube-system";
const CONFIG_MAP: &str = "drainguard-rolls";

#[derive(Clone, Default)]
pub struct Rolls {
    pub all: Vec<Roll>,
    /// `None` before the first roll.
    version: Option<String>,
}

#[derive(Clone)]
pub struct Store(pub Client);

impl Rolls {
    pub fn get(&self, id: &str) -> Option<&Roll> {
        self.all.iter().find(|roll| roll.id == id)
    }

    pub fn others(&self, id: &str) -> Vec<Roll> {
        self.all.iter().filter(|roll| roll.id != id).cloned().collect()
    }
}

fn rolls(map: ConfigMap) -> Result<Rolls, ApiError> {
    let read = |(id, json): (&String, &String)| {
        let roll: Roll = serde_json::from_str(json).map_err(|error| {
            let patch = word(&json!({"data": {id: null}}).to_string());
            let cause = format!(
                "{error}. If a later release stored it, use that one. To drop it, run: \
                 kubectl patch configmap -n {NAMESPACE} {CONFIG_MAP} -p {patch}"
            );
            ApiError::Undecodable { object: format!("the stored roll {id}"), cause }
        })?;
        Ok(Roll { id: id.into(), ..roll })
    };
    let all = map.data.iter().flatten().map(read).collect::<Result<_, ApiError>>()?;
    Ok(Rolls { all, version: map.resource_version() })
}

impl Store {
    pub fn right() -> Right {
        Right::new(&["list", "create", "patch"], "configmaps").within(NAMESPACE)
    }

    fn api(&self) -> Api<ConfigMap> {
        Api::namespaced(self.0.clone(), NAMESPACE)
    }

    pub async fn read(&self) -> Result<Rolls, ApiError> {
        let named = ListParams::default().fields(&format!("metadata.name={CONFIG_MAP}"));
        bounded(self.api().list(&named)).await?.items.pop().map_or(Ok(Rolls::default()), rolls)
    }

    /// Stores the roll, or with `None` removes it. It gives `None` if `seen` is out of date.
    pub async fn write(
        &self,
        seen: &Rolls,
        id: &str,
        roll: Option<&Roll>,
    ) -> Result<Option<Rolls>, ApiError> {
        let (json, field_manager) =
            (roll.map(serde_json::to_string).transpose()?, Some(NAME.into()));
        let written = match &seen.version {
            Some(version) => {
                let patch = json!({"metadata": {"resourceVersion": version}, "data": {id: json}});
                let params = PatchParams { field_manager, ..PatchParams::default() };
                bounded(self.api().patch(CONFIG_MAP, &params, &Patch::Merge(patch))).await
            }
            None => {
                let map = ConfigMap {
                    metadata: ObjectMeta { name: Some(CONFIG_MAP.into()), ..ObjectMeta::default() },
                    data: json.map(|json| [(id.into(), json)].into()),
                    ..ConfigMap::default()
                };
                let params = PostParams { field_manager, ..PostParams::default() };
                bounded(self.api().create(&params, &map)).await
            }
        };
        match written {
            Err(error)
                if error.is_conflict() || (error.is_not_found() && seen.version.is_some()) =>
            {
                Ok(None)
            }
            written => rolls(written?).map(Some),
        }
    }

    /// Every Node, with what 0.2 may have left on it.
    pub async fn annotated_nodes(&self) -> Result<Vec<Annotated>, ApiError> {
        let api = Api::<Node>::all(self.0.clone());
        let nodes = bounded(api.list_metadata(&ListParams::default())).await?.items.into_iter();
        let annotated = nodes.map(|node| Annotated {
            name: node.name_any().into(),
            created: node.creation_timestamp().map(|time| time.0).unwrap_or_default(),
            annotation: node.annotations().get(Checkpoint::ANNOTATION).cloned(),
        });
        Ok(annotated.collect())
    }
}
