//! `sync` and `diff` against kubectl and bare requests, each in a namespace of its own.

use std::path::Path;
use std::time::Duration;

use crate::Bench;
use crate::delay::Delay;
use crate::fleet::Fleet;
use crate::measure::{self, Sample, median, timed};
use crate::site::Site;
use crate::support::{Crds, Plane};
use crate::table::{Table, count, ratio, time};
use crate::wire::{self, Wire};

const APPLY: &str = "apply --server-side --validate=false";
const ROUND_TRIP: Duration = Duration::from_millis(30);

/// The three ways to deploy one fleet.
struct Race<'a> {
    ours: Site<'a>,
    kubectl: Site<'a>,
    bare: Site<'a>,
    wire: Wire,
    table: Table,
}

pub fn near(bench: &Bench) -> Table {
    let plane = warm_plane(bench, Crds::Standard);
    let mut race = Race::new(bench, &plane, plane.api.kubeconfig());
    race.first_sync();
    race.unchanged("Unchanged `sync`", "sync", APPLY);
    race.unchanged("Unchanged `diff`", "diff", "diff --server-side --concurrency=16");
    [&race.ours, &race.kubectl, &race.bare].into_iter().for_each(Site::report_running);
    race.unchanged("Unchanged `sync`, every status rewritten", "sync", APPLY);
    race.table
}

pub fn distant(bench: &Bench) -> Table {
    let plane = warm_plane(bench, Crds::Standard);
    let delay = Delay::before(plane.api.kubeconfig(), ROUND_TRIP);
    let mut race = Race::new(bench, &plane, &delay.kubeconfig());
    race.first_sync();
    race.unchanged("Unchanged `sync`", "sync", APPLY);
    race.table
}

pub fn fleets(bench: &Bench) -> Table {
    let mut table = Table::new(&["Fleet", "First `sync`", "Unchanged `sync`", "`status`"]);
    let mut row = |what: &str, site: Site| {
        let first = measure::once(&site.rayform("sync"), 0);
        let again = ["sync", "status"].map(|line| measure::repeatedly(&mut site.rayform(line), 0));
        table.row(what, [first].iter().chain(&again).map(Sample::to_string));
    };
    let plain = Fleet::of(bench.size());
    for (crds, modes) in [(Crds::Mcad, &["mcad"][..]), (Crds::Standard, &["appwrapper", "kueue"])] {
        let plane = warm_plane(bench, crds);
        for admission in modes {
            let fleet = Fleet { admission, ..plain.clone() };
            row(&format!("`admission: {admission}`"), Site::new(bench, &plane, fleet));
        }
        if crds == Crds::Standard {
            let fleet = Fleet { spread: bench.size() / 5, ..plain.clone() };
            row(&format!("{} namespaces", count(fleet.spread)), Site::new(bench, &plane, fleet));
        }
    }
    table
}

/// A server compiles a kind's schema on first use, which no contender should pay for.
pub fn warm_plane(bench: &Bench, crds: Crds) -> Plane {
    let plane = Plane::start(crds);
    let site = Site::new(bench, &plane, Fleet::of(50));
    measure::once(&site.kubectl(APPLY), 0);
    plane
}

impl<'a> Race<'a> {
    fn new(bench: &'a Bench, plane: &Plane, kubeconfig: &Path) -> Self {
        let [ours, kubectl, bare] =
            [(); 3].map(|()| Site::new(bench, plane, Fleet::of(bench.size())).through(kubeconfig));
        let table = Table::new(&[
            &format!("{} workloads", count(bench.size())),
            "rayform",
            "Its CPU time",
            "kubectl",
            "kubectl's time",
            "Bare requests",
            "Their time",
        ]);
        Self { ours, kubectl, bare, wire: Wire::to(kubeconfig), table }
    }

    fn first_sync(&mut self) {
        let ours = measure::once(&self.ours.rayform("sync"), 0);
        let requests = self.bare.objects().iter().map(wire::create).collect();
        let bare = timed(|| self.wire.send(requests));
        let kubectl = measure::once(&self.kubectl.kubectl(APPLY), 0);
        for site in [&self.ours, &self.kubectl, &self.bare] {
            let created = site.ns.names("RayJob").len() + site.ns.names("RayCluster").len();
            assert_eq!(created, site.fleet.size);
        }
        self.row("First `sync`", ours, kubectl, bare);
    }

    /// The bare requests are one list of each kind.
    fn unchanged(&mut self, what: &str, rayform: &str, kubectl: &str) {
        let ours = measure::repeatedly(&mut self.ours.rayform(rayform), 0);
        let lists = || ["RayJob", "RayCluster"].map(|kind| wire::get(&self.bare.collection(kind)));
        let bare = median((0..5).map(|_| timed(|| self.wire.send(lists().into()))).collect());
        let kubectl = measure::repeatedly(&mut self.kubectl.kubectl(kubectl), 0);
        self.row(what, ours, kubectl, bare);
    }

    fn row(&mut self, what: &str, ours: Sample, kubectl: Sample, bare: Duration) {
        let cells = [
            ours.to_string(),
            time(ours.cpu),
            kubectl.to_string(),
            ratio(kubectl.wall, ours.wall),
            time(bare),
            ratio(bare, ours.wall),
        ];
        self.table.row(what, cells);
    }
}
