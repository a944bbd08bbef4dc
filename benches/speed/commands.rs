//! The other commands that use a cluster, on a fleet that is deployed and running.

use crate::fleet::{Fleet, Member};
use crate::measure::{self, Sample};
use crate::site::Site;
use crate::support::Crds;
use crate::table::{Table, count, time};
use crate::{Bench, sync};

pub fn run(bench: &Bench) -> Table {
    let plane = sync::warm_plane(bench, Crds::Standard);
    let site = Site::new(bench, &plane, Fleet::of(bench.size()));
    let heading = format!("{} workloads", count(bench.size()));
    let mut table = Table::new(&[&heading, "Time and memory", "CPU time"]);
    let mut row = |what: &str, it: Sample| table.row(what, [it.to_string(), time(it.cpu)]);
    let once = |line: &str| measure::once(&site.rayform(line), 0);
    let often = |line: &str, exit| measure::repeatedly(&mut site.rayform(line), exit);

    row("`diff`, all new", often("diff", 1));
    once("sync");
    site.report_running();
    for line in ["status", "status -o json", "why train-1", "history"] {
        row(&format!("`{line}`"), often(line, 0));
    }
    Member::new(0).relabel(&site.repo, "once");
    row("`diff`, one file changed", often("diff", 1));
    row("`sync --dry-run`, the same", often("sync --dry-run", 0));
    row("`sync`, the same", once("sync"));
    for line in ["pause pool-0", "resume pool-0", "rollback pool-0 --to HEAD~", "restart pool-2"] {
        row(&format!("`{line}`"), once(line));
    }
    row("`rerun train-1 --approve`", once("rerun train-1 --approve"));
    table
}
