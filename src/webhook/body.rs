//! Reads a request's body, within limits on size, time and total memory.

use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Refused;
use crate::audit::Refusal;

/// A Node update holds two objects of up to 3 MiB.
const LARGEST: usize = 7 << 20;
/// Every ordinary Eviction is smaller, so no flood of large bodies can crowd one out.
const ALWAYS_ADMITTED: usize = 16 << 10;
const ALL_TOGETHER: usize = 32 << 20;
const DEADLINE: Duration = Duration::from_secs(5);

pub struct Bodies(Semaphore);

pub struct Body<'a> {
    pub bytes: Vec<u8>,
    _room: Option<SemaphorePermit<'a>>,
}

impl Default for Bodies {
    fn default() -> Self {
        Self(Semaphore::new(ALL_TOGETHER))
    }
}

impl Bodies {
    pub async fn read(&self, request: Request) -> Result<Body<'_>, Refused> {
        let too_slow = |_| {
            Refused(
                Refusal::TooSlow,
                format!("the body did not arrive within {} s", DEADLINE.as_secs()),
            )
        };
        tokio::time::timeout(DEADLINE, self.collect(request.into_body())).await.map_err(too_slow)?
    }

    async fn collect(&self, mut body: axum::body::Body) -> Result<Body<'_>, Refused> {
        let too_large =
            || Refused(Refusal::TooLarge, format!("the body is larger than {} MiB", LARGEST >> 20));
        let announced = usize::try_from(body.size_hint().lower())
            .ok()
            .filter(|size| *size <= LARGEST)
            .ok_or_else(too_large)?;
        let (mut bytes, mut room) =
            (Vec::with_capacity(announced.min(ALWAYS_ADMITTED)), None::<SemaphorePermit>);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                Refused(Refusal::Malformed, format!("the body broke off: {error}"))
            })?;
            let Some(data) = frame.data_ref() else { continue };
            let size = bytes.len() + data.len();
            if size > LARGEST {
                return Err(too_large());
            }
            // Memory is reserved as bytes arrive, so a large Content-Length alone reserves none.
            if size > bytes.capacity().max(ALWAYS_ADMITTED) {
                let capacity = (size * 2).min(if announced >= size { announced } else { LARGEST });
                let more = capacity - room.as_ref().map_or(0, SemaphorePermit::num_permits);
                let permit = self.0.try_acquire_many(more as u32);
                let permit = permit.map_err(|_| {
                    Refused(Refusal::Overloaded, "too many large bodies are in flight".into())
                })?;
                match &mut room {
                    Some(room) => room.merge(permit),
                    None => room = Some(permit),
                }
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(data);
        }
        Ok(Body { bytes, _room: room })
    }
}
