//! Reads, checks and issues certificates.

use std::sync::Arc;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use time::OffsetDateTime;

const VALID_FOR: time::Duration = time::Duration::days(365);
/// For an API server whose clock is behind.
const BACKDATED_BY: time::Duration = time::Duration::hours(1);

/// A certificate with its key.
#[derive(Clone)]
pub struct Identity {
    pub key: Arc<CertifiedKey>,
    pub expires: Timestamp,
    pub issued: Timestamp,
}

fn certificates(pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let pem = encoding_rs::UTF_8.decode(pem).0;
    let found = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>()?;
    ensure!(!found.is_empty(), "it holds no PEM certificate");
    Ok(found)
}

fn validity(certificate: &CertificateDer) -> anyhow::Result<(Timestamp, Timestamp)> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate)?;
    let validity = parsed.validity();
    Ok((
        Timestamp::from_second(validity.not_before.timestamp())?,
        Timestamp::from_second(validity.not_after.timestamp())?,
    ))
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but kube and rcgen already use it"
)]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn roots(pem: &[u8]) -> anyhow::Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    certificates(pem)?.into_iter().try_for_each(|certificate| roots.add(certificate))?;
    Ok(Arc::new(roots))
}

/// Each sound certificate of a bundle, as PEM.
pub fn split(bundle: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bundle);
    let blocks = text
        .split_inclusive("-----END CERTIFICATE-----")
        .map(|block| format!("{}\n", block.trim()));
    blocks.filter(|block| roots(block.as_bytes()).is_ok()).collect()
}

impl Identity {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        let chain = certificates(chain).context("the certificate")?;
        let (starts, expires) = validity(&chain[0]).context("the certificate")?;
        let key = PrivateKeyDer::from_pem_slice(encoding_rs::UTF_8.decode(key).0.as_bytes())
            .context("the key is not a PEM private key")?;
        let key = CertifiedKey::from_der(chain, key, &provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                anyhow::anyhow!("the key does not match the certificate")
            }
            error => error.into(),
        })?;
        Ok(Self {
            key: Arc::new(key),
            expires,
            issued: starts.checked_add(BACKDATED_BY.unsigned_abs())?,
        })
    }

    /// Whether a caller that trusts `bundle` would accept it under each name.
    pub fn verify(&self, bundle: &[u8], names: &[String]) -> anyhow::Result<()> {
        let verifier = WebPkiServerVerifier::builder_with_provider(
            roots(bundle).context("the CA")?,
            provider().into(),
        )
        .build()?;
        let (leaf, chain) = self.key.cert.split_first().context("no certificate")?;
        for name in names {
            verifier.verify_server_cert(
                leaf,
                chain,
                &ServerName::try_from(name.as_str())?,
                &[],
                UnixTime::now(),
            )?;
        }
        Ok(())
    }
}

/// PEM texts.
pub struct Issued {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

/// A new CA, and the one certificate that it will ever sign. Its key is not kept, so it cannot leak.
pub fn issue(names: &[String]) -> anyhow::Result<Issued> {
    let now = OffsetDateTime::now_utc();
    let params = |names: &[String], subject: String| {
        let mut params = CertificateParams::new(names)?;
        (params.not_before, params.not_after) = (now - BACKDATED_BY, now + VALID_FOR);
        params.distinguished_name.push(DnType::CommonName, subject);
        anyhow::Ok(params)
    };
    // Two CAs in one bundle must differ in name.
    let mut ca = params(&[], format!("drainguard CA {}", now.unix_timestamp_nanos()))?;
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    let mut leaf = params(names, "drainguard".into())?;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    Ok(Issued {
        certificate: leaf.signed_by(&key, &ca)?.pem(),
        key: key.serialize_pem(),
        ca: ca.pem(),
    })
}
