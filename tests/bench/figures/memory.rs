//! Peak resident memory.

use crate::population::Size;
use crate::report::Row;
use crate::site::Site;

pub fn through_a_relist(sites: &[Site]) -> Vec<Row> {
    let row = |site: &Site| {
        let at_first_sync = site.webhook.peak_mebibytes();
        site.relist();
        let peak = site.webhook.peak_mebibytes();
        let limit = match site.size {
            Size::Small => 60.0,
            Size::Large => 240.0,
        };
        let result = format!("{peak:.0} MiB ({at_first_sync:.0} MiB before the relist)");
        let row = Row::new("Peak memory through first sync and a relist", site, result);
        row.target(format!("at most {limit} MiB"), peak <= limit)
    };
    sites.iter().map(row).collect()
}

/// What a memory limit has to allow for.
pub fn after_all_loads(sites: &[Site]) -> Vec<Row> {
    let row = |site: &Site| {
        let result = format!("{:.0} MiB", site.webhook.peak_mebibytes());
        Row::new("Peak memory by the end of the run", site, result)
    };
    sites.iter().map(row).collect()
}
