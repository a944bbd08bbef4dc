//! `render` against `helm template` and `kustomize build`.

use rayform::json::text;
use serde_json::Value;

use crate::fleet::Fleet;
use crate::support::Repo;
use crate::support::process::checked;
use crate::table::{Table, count, ratio};
use crate::{Bench, measure, peers};

/// Its time grows with the square of the size, to minutes at 10,000.
const LARGEST_FOR_KUSTOMIZE: usize = 2000;

pub fn run(bench: &Bench) -> Table {
    let mut table = Table::new(&[
        "Workloads",
        "rayform",
        "Helm",
        "Helm's time",
        "Helm's memory",
        "Kustomize",
        "Kustomize's time",
    ]);
    for size in [bench.size() / 100, bench.size(), bench.size() * 10] {
        let fleet = Fleet::of(size);
        let (repo, folder) = (fleet.repository(), Repo::new());
        let manifests = checked(&mut bench.rayform(&repo, "render"));
        let expected = objects(&manifests);
        assert_eq!(expected.len(), size);

        let ours = measure::repeatedly(&mut bench.rayform(&repo, "render"), 0);
        let peer = |mut command| {
            let rendered = objects(&checked(&mut command));
            assert_eq!(rendered.len(), size);
            rendered.iter().zip(&expected).for_each(|(theirs, ours)| assert_eq!(theirs, ours));
            measure::repeatedly(&mut command, 0)
        };
        let helm = peer(peers::helm(&fleet, &folder));
        let memory = format!("{:.1}x", helm.peak_kib as f64 / ours.peak_kib as f64);
        let mut cells =
            vec![ours.to_string(), helm.to_string(), ratio(helm.wall, ours.wall), memory];
        if size <= LARGEST_FOR_KUSTOMIZE {
            let kustomize = peer(peers::kustomize(&manifests, &folder));
            cells.extend([kustomize.to_string(), ratio(kustomize.wall, ours.wall)]);
        } else {
            cells.extend(["not run".into(), String::new()]);
        }
        table.row(&count(size), cells);
    }
    table
}

/// The documents of a YAML stream, in the order of their names.
fn objects(stream: &str) -> Vec<Value> {
    let parse = |document| serde_saphyr::from_str(document).unwrap();
    let mut objects: Vec<Value> = stream.split("\n---\n").map(parse).collect();
    objects.sort_by_cached_key(|object| text(&object["metadata"]["name"]).to_owned());
    objects
}
