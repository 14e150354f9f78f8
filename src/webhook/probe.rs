//! How `drainguard status` asks the webhook about itself through the API server: a dry-run
//! eviction of a pod with a set name is answered with a warning.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::Mode;
use crate::backstop;

pub const POD: &str = "drainguard-status-probe";
const PREFIX: &str = "drainguard is answering: ";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub version: String,
    pub certificate_expires: Timestamp,
    pub stale: bool,
    pub resources_without_access: Vec<String>,
    /// The mode for as long as there is no DrainPolicy.
    pub default_mode: Mode,
    pub backstop: backstop::State,
}

impl Answer {
    pub fn to_warning(&self) -> String {
        format!("{PREFIX}{}", serde_json::json!(self))
    }

    /// From a `Warning` header, which is `299 - "text"`.
    pub fn from_header(header: &str) -> Option<Self> {
        let text: String = serde_json::from_str(&header[header.find('"')?..]).ok()?;
        serde_json::from_str(text.strip_prefix(PREFIX)?).ok()
    }
}
