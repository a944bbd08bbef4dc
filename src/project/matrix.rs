//! The points of a `matrix`, and names for them.

use super::problem::Problems;
use crate::json::{Digest, Json};
use crate::validate::names::{slug, with_digest};
use crate::yaml::{Entry, Node};

const MAX_POINTS: usize = 10_000;

/// Every combination of the values, each a map from axis to value.
pub fn points(axes: &Node, problems: &mut Problems) -> Vec<Node> {
    let mut count = 1usize;
    for axis in axes.entries() {
        if axis.value.items().is_empty() {
            problems.error(axis.at, format!("the matrix has no values for `{}`", axis.key));
        }
        count = count.saturating_mul(axis.value.items().len());
    }
    if count > MAX_POINTS {
        problems.error(axes.at, format!("this matrix has more than {MAX_POINTS} points"));
        return Vec::new();
    }
    let point = |mut index: usize| {
        let pick = |axis: &Entry| {
            let values = axis.value.items();
            let value = values[index % values.len()].clone();
            index /= values.len();
            Entry { value, ..axis.clone() }
        };
        Node::map(axes.entries().iter().map(pick).collect())
    };
    (0..count).map(point).collect()
}

/// Such as `sweep-lr-0-1-seed-2`. It depends on nothing but this point's axes and values, so
/// adding a point or reordering the matrix renames nothing.
pub fn point_name(base: &str, point: &Node, limit: usize) -> String {
    let mut axes: Vec<_> = point.entries().iter().collect();
    axes.sort_by_key(|axis| &axis.key);
    let mut name = base.to_owned();
    let mut is_faithful = true;
    for Entry { key, value, .. } in axes {
        let word = value.as_str().or(value["name"].as_str()).unwrap_or_default();
        let spelt = slug(word);
        is_faithful &= value.as_str().is_some_and(|word| word.replace('.', "-") == spelt);
        name = format!("{name}-{}", slug(&format!("{key}-{spelt}")));
    }
    if is_faithful && name.len() <= limit {
        return name;
    }
    with_digest(&name, Digest::of(base).and(Json::new(&point.as_typed()).as_str()), limit)
}
