//! A real Prometheus with one alert, which a test switches on and off.

use std::process::Command;

use serde_json::json;

use super::tools::PROMETHEUS;
use super::{Port, Process, Sandbox, wait_until};

pub struct Prometheus {
    pub url: String,
    targets: std::path::PathBuf,
    _process: (Process, Port),
}

impl Prometheus {
    pub const FIRING: &str = r#"ALERTS{alertstate="firing"}"#;

    /// `host` is loopback, or an address in a test's own network.
    pub fn start(sandbox: &Sandbox, host: &str) -> Prometheus {
        // The alert fires while there is a target at all, which is Prometheus itself.
        let rule = json!({"alert": "DiskOnFire", "expr": "count(up)"});
        sandbox
            .write("rules.yaml", json!({"groups": [{"name": "all", "rules": [rule]}]}).to_string());
        let discovery = json!([{"files": ["targets.json"], "refresh_interval": "500ms"}]);
        let config = json!({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "own", "file_sd_configs": discovery}],
        });
        sandbox.write("prometheus.yml", config.to_string());
        let port = Port::reserve();
        let address = format!("{host}:{}", port.number());
        let mut command = Command::new(PROMETHEUS.pinned("prometheus"));
        command.arg(format!("--web.listen-address={address}")).current_dir(sandbox.folder());
        let targets = sandbox.write("targets.json", "[]");
        Prometheus {
            url: format!("http://{address}"),
            targets,
            _process: (sandbox.spawn(&mut command), port),
        }
    }

    pub fn set_firing(&self, is_firing: bool) {
        let own = json!({"targets": [self.url.trim_start_matches("http://")]});
        let targets = json!(Vec::from_iter(is_firing.then_some(own)));
        std::fs::write(&self.targets, targets.to_string()).expect("write the targets");
        wait_until("the alert to follow", || {
            let answer = ureq::get(format!("{}/api/v1/query?query=ALERTS", self.url))
                .config()
                .proxy(None)
                .build()
                .call();
            let text = answer.and_then(|mut it| it.body_mut().read_to_string());
            text.is_ok_and(|text| text.contains("firing") == is_firing)
        });
    }
}
