//! Turns the names in `dependsOn` into ids, and finds cycles.

use foldhash::HashMap;

use super::problem::Problem;
use super::selection;
use crate::diagnostic::Diagnostic;
use crate::id::Id;
use crate::ray::RayKind;
use crate::render::Item;
use crate::yaml::Place;

/// Dependencies in one environment, as a matrix that depends on a matrix multiplies them.
const MAX_EDGES: usize = 1_000_000;
const MAX_HINTS: usize = 50;

/// A name in `dependsOn`.
#[derive(Clone, Debug)]
pub struct Need {
    pub name: String,
    /// From `defaults`, and so not meant for the workload that it names.
    pub inherited: bool,
    /// Where it was written.
    pub site: Diagnostic,
}

impl Need {
    /// Without any kind or namespace before it.
    fn bare_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

/// A workload, valid or not, as a part of the graph.
pub struct Member<'a> {
    pub id: &'a Id,
    pub matrix: Option<&'a str>,
    pub needs: &'a [Need],
    /// The existing cluster that it runs on.
    pub cluster: Option<&'a str>,
}

impl<'a> Member<'a> {
    pub fn of(item: &'a Item) -> Self {
        let cluster = item.cluster.as_deref();
        Self { id: item.id(), matrix: item.matrix(), needs: &item.needs, cluster }
    }
}

#[derive(Default)]
pub struct Graph {
    /// For each member, the indexes of those that it waits for.
    pub edges: Vec<Vec<usize>>,
    /// Each with the index of the member that it makes invalid.
    pub faults: Vec<(usize, Diagnostic)>,
}

pub fn resolve(members: &[Member<'_>]) -> Graph {
    let mut graph = Graph { edges: vec![Vec::new(); members.len()], faults: Vec::new() };
    let needed = members.iter().flat_map(|member| member.needs).map(Need::bare_name);
    let wanted = needed.chain(members.iter().filter_map(|member| member.cluster));
    let mut by_name: HashMap<_, _> = wanted.map(|name| (name, Vec::new())).collect();
    if by_name.is_empty() {
        return graph;
    }
    for (index, member) in members.iter().enumerate() {
        for name in [member.id.name.as_str()].into_iter().chain(member.matrix) {
            by_name.entry(name).and_modify(|namesakes| namesakes.push(index));
        }
    }
    let named = |name: &str| by_name.get(name).map_or(&[][..], Vec::as_slice).iter().copied();
    let mut total = 0;
    for (index, member) in members.iter().enumerate() {
        let edges = &mut graph.edges[index];
        if let Some(name) = member.cluster {
            let cluster = Id::ray(RayKind::Cluster, &member.id.namespace, name);
            edges.extend(named(name).filter(|other| *members[*other].id == cluster));
        }
        for need in member.needs {
            let found = match total > MAX_EDGES {
                true => Err(problem(format!("there are more than {MAX_EDGES} dependencies"))),
                false => find(need, index, named(need.bare_name()), members),
            };
            match found {
                Ok(found) => edges.extend(found),
                Err(mut problem) => {
                    // Looking through all names for each of thousands of faults would take minutes.
                    if problem.hint.is_none() && graph.faults.len() < MAX_HINTS {
                        problem.suggest(&need.name, members.iter().map(|it| it.id.name.as_str()));
                    }
                    graph.faults.push((index, need.site.clone().describing(problem)));
                }
            }
        }
        edges.sort_unstable();
        edges.dedup();
        total += edges.len();
    }
    report_cycles(members, &mut graph);
    graph
}

fn problem(message: String) -> Problem {
    Problem::new(Place::default(), message)
}

/// A bare name means a Ray workload before anything else, and one in the same namespace first.
fn find(
    need: &Need,
    from: usize,
    candidates: impl Iterator<Item = usize>,
    members: &[Member<'_>],
) -> Result<Vec<usize>, Problem> {
    let (name, own) = (&need.name, members[from].id);
    let is_named =
        |index: &usize| selection::names(name, members[*index].id, members[*index].matrix);
    let mut found: Vec<_> = candidates.filter(is_named).collect();
    let rank = |index: usize| {
        let id = members[index].id;
        (index != from || need.inherited, id.ray_kind().is_some(), id.namespace == own.namespace)
    };
    let Some(best) = found.iter().map(|index| rank(*index)).max() else {
        return Err(problem(format!("there is no workload `{name}` in this environment")));
    };
    found.retain(|index| rank(*index) == best);
    let first = members[found[0]].id;
    let mut ids = found.iter().map(|index| members[*index].id);
    if let Some(other) = ids.find(|id| id.kind != first.kind || id.namespace != first.namespace) {
        let mut problem = problem(format!("`{name}` may mean {first} or {other}"));
        problem.hint(format!("write `{}/{}/{}`", first.kind, first.namespace, first.name));
        return Err(problem);
    }
    Ok(if need.inherited && found.contains(&from) { Vec::new() } else { found })
}

/// A depth-first search with a stack of its own, as a chain may be thousands long.
fn report_cycles(members: &[Member<'_>], graph: &mut Graph) {
    const SHOWN: usize = 10;
    let mut next_edge = vec![0; members.len()];
    let mut depth_on_path = vec![None; members.len()];
    let mut reported = vec![false; members.len()];
    for start in (0..members.len()).filter(|start| !graph.edges[*start].is_empty()) {
        let mut path = vec![start];
        while let Some(&current) = path.last() {
            depth_on_path[current] = Some(path.len() - 1);
            let Some(&next) = graph.edges[current].get(next_edge[current]) else {
                depth_on_path[current] = None;
                path.pop();
                continue;
            };
            next_edge[current] += 1;
            let Some(depth) = depth_on_path[next] else {
                path.push(next);
                continue;
            };
            if reported[current] {
                continue;
            }
            let cycle = &path[depth..];
            let mut names: Vec<_> =
                cycle.iter().take(SHOWN).map(|it| &*members[*it].id.name).collect();
            names.extend((cycle.len() > SHOWN).then_some("…").into_iter().chain([names[0]]));
            let message = format!("`dependsOn` forms a cycle: {}", names.join(" -> "));
            let site = cycle.iter().find_map(|index| members[*index].needs.first());
            let found =
                site.map(|need| need.site.clone()).unwrap_or_default().describing(problem(message));
            for &index in cycle {
                if !std::mem::replace(&mut reported[index], true) {
                    graph.faults.push((index, found.clone()));
                }
            }
        }
    }
}
