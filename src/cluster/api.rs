//! Says in one line what went wrong with a call to the API server.

use std::error::Error;
use std::time::Duration;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{0}")]
    Unreadable(String),
    /// It exists, and asking again will not make it readable.
    #[error("{object} cannot be read: {cause}")]
    Undecodable { object: String, cause: String },
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Someone else wrote first.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// The same call may well succeed later.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| code == 409 || code == 429 || code >= 500)
    }

    /// The same for a call that the user is known to have the right to. An API server that is
    /// starting knows neither tokens nor roles yet, and its refusal by RBAC has a form of its own.
    pub fn may_pass(&self) -> bool {
        let is_by_rbac = |message: &str| message.contains("is forbidden: User ");
        // Such a namespace refuses evictions, and is about to delete its pods itself.
        let is_ending = |message: &str| message.contains("because it is being terminated");
        self.is_transient()
            || matches!(self, Self::Refused { code, message }
                if *code == 401 || is_by_rbac(message) || is_ending(message))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                Self::Refused { code: status.code, message: status.message }
            }
            kube::Error::SerdeError(error) => error.into(),
            error => Self::Unreachable(root_cause(&error)),
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(format!("the API server's answer cannot be read: {error}"))
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub fn root_cause(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}

/// One API call, with a deadline.
pub async fn bounded<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    const DEADLINE: Duration = Duration::from_secs(25);
    Ok(tokio::time::timeout(DEADLINE, call).await.map_err(|_| ApiError::Timeout)??)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[rustfmt::skip]
    fn a_refusal_may_pass_unless_it_is_someones_decision() {
        let table = [
            (401, "Unauthorized", true),
            (403, r#"nodes "n1" is forbidden: User "sre" cannot patch resource "nodes""#, true),
            (403, r#"pods "web" is forbidden: unable to create new content in namespace shop because it is being terminated"#, true),
            (403, r#"admission webhook "policy.example.com" denied the request"#, false),
            (422, "spec.taints: Invalid value", false),
            (500, "etcdserver: leader changed", true),
        ];
        for (code, message, may_pass) in table {
            assert_eq!(ApiError::Refused { code, message: message.into() }.may_pass(), may_pass, "{message}");
        }
    }
}
