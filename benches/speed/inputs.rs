//! The offline commands, on inputs of many shapes and of two sizes.

use std::fmt::Write;

use crate::Bench;
use crate::fleet::{Fleet, Member};
use crate::measure::{self, Sample};
use crate::support::Repo;
use crate::support::process::checked;
use crate::table::{Table, count, ratio};

pub fn run(bench: &Bench) -> Table {
    let sizes = [bench.size(), bench.size() * 10];
    let [small, large] = sizes.map(|size| cases(bench, &Fleet::of(size)));
    let [few, many] = sizes.map(|size| format!("N = {}", count(size)));
    let mut table = Table::new(&["Command and input", &few, &many, "Growth in time"]);
    for ((what, small), (_, large)) in small.into_iter().zip(large) {
        table.row(&what, [small.to_string(), large.to_string(), ratio(large.wall, small.wall)]);
    }
    table
}

fn cases(bench: &Bench, fleet: &Fleet) -> Vec<(String, Sample)> {
    let mut samples = Vec::new();
    let mut case = |repo: &Repo, line: &str, input: &str| {
        let exit = i32::from(line.starts_with("diff"));
        let sample = measure::repeatedly(&mut bench.rayform(repo, line), exit);
        samples.push((format!("`{line}`, {input}"), sample));
    };

    let repo = fleet.repository();
    let manifests = checked(&mut bench.rayform(&repo, "render"));
    for line in ["check", "render -o json", "render --rev HEAD"] {
        case(&repo, line, "N workloads");
    }
    Member::new(0).relabel(&repo, "once");
    case(&repo, "diff --base HEAD~", "one of them changed");
    lengthen_history(&repo, fleet.size);
    case(&repo, "diff --base first", "N commits back");
    for admission in ["kueue", "appwrapper", "mcad"] {
        repo.write("environments/prod.yaml", Fleet { admission, ..fleet.clone() }.environment());
        case(&repo, "render", &format!("`admission: {admission}`"));
    }

    let repo = fleet.empty_repository();
    repo.write("manifests.yaml", &manifests);
    case(&repo, "import manifests.yaml --stdout", "N manifests");
    for (index, manifest) in manifests.split("\n---\n").enumerate() {
        repo.write(&format!("workloads/{index}.yaml"), manifest);
    }
    case(&repo, "render", "N full manifests");

    let definitions: Vec<_> = fleet.members().map(|member| member.definition()).collect();
    repo.remove("workloads").write("workloads/all.yaml", definitions.join("---\n"));
    case(&repo, "render", "N workloads in one file");

    repo.remove("workloads");
    for index in 0..fleet.size {
        repo.write(&format!("workloads/{}/tiny-{index}.yaml", index / 10), "kind: RayCluster\n");
    }
    case(&repo, "render", "N one-line files, ten to a folder");

    let sweep = Member::new(1).definition().replace("--seed 1", "--seed ${{ matrix.seed }}");
    let points =
        format!("matrix:\n  lr: [1, 2, 3, 4, 5]\n  seed: ${{{{ range({}) }}}}\n", fleet.size / 10);
    repo.remove("workloads").write("workloads/sweep.yaml", sweep + &points);
    case(&repo, "render", "a matrix of N/2 points");

    let names: Vec<_> = (1..50).map(|index| format!("site-{index}")).collect();
    let everywhere = format!("environments: [prod, {}]\n", names.join(", "));
    let repo = Fleet::of(fleet.size / 10).repository_with(|it| it.definition() + &everywhere);
    for name in names {
        let site = Fleet { namespace: name.clone(), ..fleet.clone() };
        repo.write(&format!("environments/{name}.yaml"), site.environment());
    }
    case(&repo, "check", "N/10 workloads in 50 environments");
    samples
}

/// Tags the first commit `first`, and adds commits that change no workload.
fn lengthen_history(repo: &Repo, commits: usize) {
    repo.git("tag first HEAD~");
    let mut stream = "reset refs/heads/main\nfrom refs/heads/main^0\n".to_owned();
    for index in 0..commits {
        let author = format!("Test <test@example.com> {} +0000", 1_800_000_000 + index);
        let note = format!("M 644 inline notes.txt\ndata <<END\n{index}\nEND");
        writeln!(stream, "commit refs/heads/main\ncommitter {author}\ndata 0\n{note}").unwrap();
    }
    let path = repo.home().join("history");
    std::fs::write(&path, stream).unwrap();
    checked(repo.program("git", "fast-import --quiet").stdin(std::fs::File::open(path).unwrap()));
    repo.git("reset --quiet --hard");
}
