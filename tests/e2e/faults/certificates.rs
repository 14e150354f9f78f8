//! drainguard's own certificate, while its Secret and its registration are changed under it.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use rcgen::CertificateParams;
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::load::Load;
use super::minimal::{self, DENIED, SOLE_PRIMARY};
use super::wire::Connection;
use crate::harness::{
    Change, Cluster, Drainguard, DrainguardOptions, eventually, text, tls, wait_until,
};

fn decoded(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(value)).expect("base64")).expect("PEM")
}

/// Waits until the Secret holds a certificate other than `old`, and every replica serves it.
#[track_caller]
fn wait_for_new_certificate(cluster: &Cluster, guard: &Drainguard, old: &[u8]) -> Vec<u8> {
    eventually("every replica to serve a new certificate", || {
        let secret = cluster.api.find(Drainguard::SECRET).ok_or("no Secret")?;
        let stored = decoded(&secret["data"]["tls.crt"]);
        let (_, stored) = x509_parser::pem::parse_x509_pem(stored.as_bytes())
            .map_err(|error| error.to_string())?;
        for replica in &guard.replicas {
            let connection = Connection::open(replica.webhook_address(), &guard.ca_bundle());
            let served = connection.expect("a handshake").certificate();
            if served == old || served != stored.contents {
                return Err("a replica serves another".to_owned());
            }
        }
        Ok(stored.contents)
    })
}

/// Data for the Secret that is sound, but for having only 30 days left.
fn expiring_secret() -> Value {
    let key = tls::new_key();
    let mut params = CertificateParams::new([Drainguard::HOST.to_owned()]).expect("a valid name");
    params.not_after = OffsetDateTime::now_utc() + time::Duration::days(30);
    let certificate = BASE64_STANDARD.encode(params.self_signed(&key).expect("sign").pem());
    let key = BASE64_STANDARD.encode(key.serialize_pem());
    json!({"data": {"ca.crt": certificate, "tls.crt": certificate, "tls.key": key}})
}

/// New connections to every replica, trusting what the registration holds at that moment.
fn handshakes(cluster: &Cluster, guard: &Drainguard) -> Load {
    let api = cluster.api.clone();
    let addresses: Vec<_> = guard.replicas.iter().map(|it| it.webhook_address()).collect();
    Load::start(1, move || {
        let registration = api.get(Drainguard::REGISTRATION);
        let bundle = decoded(&registration["webhooks"][0]["clientConfig"]["caBundle"]);
        for address in &addresses {
            Connection::open(*address, &bundle).expect("a handshake");
        }
    })
}

#[test]
fn replicas_agree_on_one_certificate_and_replace_it_with_no_failed_handshake() {
    let cluster = minimal::cluster();
    let written = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = written.clone();
    let _watch = cluster.api.watch("/api/v1/secrets", move |change, secret| {
        if change == Change::Applied {
            seen.lock().insert(secret["data"]["tls.key"].to_string());
        }
    });
    let options = DrainguardOptions { processes: 3, ..DrainguardOptions::default() };
    let guard = Drainguard::start_with(&cluster, options);
    let mut served = wait_for_new_certificate(&cluster, &guard, &[]);
    assert_eq!(written.lock().len(), 1, "keys written by replicas that start together");
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    let failed_open = guard.failed_open(&cluster);
    let loads = [Load::of_evictions(&cluster, 1), handshakes(&cluster, &guard)];

    let bundle = guard.ca_bundle();
    guard.apply_manifests(&cluster);
    assert_eq!(guard.ca_bundle(), bundle);

    cluster.api.patch(Drainguard::SECRET, &expiring_secret());
    guard.wait_for_log(&["issuing a new CA", "it expires at"]);
    served = wait_for_new_certificate(&cluster, &guard, &served);
    let expiry = minimal::metric(&guard.replicas[0], "drainguard_certificate_expiry");
    let in_360_days = OffsetDateTime::now_utc() + time::Duration::days(360);
    assert!(expiry > in_360_days.unix_timestamp() as f64);

    cluster.api.delete(Drainguard::SECRET);
    served = wait_for_new_certificate(&cluster, &guard, &served);

    let garbage = BASE64_STANDARD.encode("not PEM");
    let corrupt = json!({"data": {"tls.key": garbage, "ca.crt": garbage}});
    cluster.api.patch(Drainguard::SECRET, &corrupt);
    wait_for_new_certificate(&cluster, &guard, &served);

    for load in loads {
        load.finish();
    }
    assert_eq!(guard.failed_open(&cluster), failed_open);

    // As after `kubectl replace`, or a tool that prunes what the manifests lack.
    guard.set_ca_bundle("");
    wait_until("the caBundle to come back", || !guard.ca_bundle().is_empty());
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    wait_until("the backstop to have it too", || {
        let backstop = cluster.api.get(Drainguard::BACKSTOP);
        decoded(&backstop["webhooks"][0]["clientConfig"]["caBundle"]) == guard.ca_bundle()
    });
    minimal::expect_guarded_drain(&cluster);
}
