//! What is built in. `operators` makes the one catalog, and hands it to the policy.

use serde::Deserialize;

use super::Profile;
use crate::api::ProfileSpec;
use crate::model::SelectorSpec;
use crate::store::Kind;

/// What one system's file holds, or all of them together.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Catalog {
    pub profiles: Vec<ProfileSpec>,
    pub drain_controllers: Vec<SelectorSpec>,
    pub trusted_users: Vec<String>,
    pub rebooters: Vec<String>,
    /// The kinds of owner that make a pod again, although it runs once or they do not control it.
    pub remaking_owners: Vec<String>,
    /// The kinds that the operators read.
    #[serde(skip)]
    pub kinds: Vec<Kind>,
    #[serde(skip)]
    pub prepare: Option<Prepare>,
}

/// Lets the operators check a profile, and add what they know to it.
pub type Prepare = fn(&mut Profile) -> Result<(), &'static str>;
