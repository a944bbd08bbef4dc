//! How much of a resource a ClusterQueue can give: its own quota, and what its cohort lends it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::{COHORT, Queues, stoppage};
use crate::json::{items, text};
use crate::quantity::Quantity;

/// A flavor and a resource.
pub type Slot = (String, String);

const UNLIMITED: Quantity = Quantity::whole(i64::MAX);

/// A ClusterQueue or a cohort: both hold quota, and may lend to and borrow from a parent cohort.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub object: Value,
    parent: Option<String>,
    quotas: BTreeMap<Slot, Quota>,
    pub reserved: BTreeMap<Slot, Quantity>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Quota {
    nominal: Quantity,
    borrowing_limit: Option<Quantity>,
    lending_limit: Option<Quantity>,
}

impl Pool {
    pub fn read(object: Value) -> Self {
        let spec = &object["spec"];
        let amount = |value: &Value| Quantity::from_value(value).ok();
        let parent = ["cohortName", "cohort", "parentName", "parent"]
            .iter()
            .map(|key| text(&spec[key]))
            .find(|name| !name.is_empty());
        let flavors =
            items(&spec["resourceGroups"]).iter().flat_map(|group| items(&group["flavors"]));
        let quotas = slots(flavors).map(|(slot, resource)| {
            let quota = Quota {
                nominal: amount(&resource["nominalQuota"]).unwrap_or_default(),
                borrowing_limit: amount(&resource["borrowingLimit"]),
                lending_limit: amount(&resource["lendingLimit"]),
            };
            (slot, quota)
        });
        let reserved = slots(items(&object["status"]["flavorsReservation"]).iter());
        Self {
            parent: parent.map(Into::into),
            quotas: quotas.collect(),
            reserved: reserved
                .filter_map(|(slot, resource)| Some((slot, amount(&resource["total"])?)))
                .collect(),
            object,
        }
    }

    pub fn pending(&self) -> u64 {
        self.object["status"]["pendingWorkloads"].as_u64().unwrap_or(0)
    }
}

fn slots<'a>(flavors: impl Iterator<Item = &'a Value>) -> impl Iterator<Item = (Slot, &'a Value)> {
    flavors.flat_map(|flavor| {
        let slot = |resource: &Value| {
            (text(&flavor["name"]).to_owned(), text(&resource["name"]).to_owned())
        };
        items(&flavor["resources"]).iter().map(move |resource| (slot(resource), resource))
    })
}

/// One slot of a pool, with everything beneath the pool counted in.
struct Share {
    quota: Quantity,
    used: Quantity,
    /// The part of `quota` that is never lent.
    kept: Quantity,
    borrowing_limit: Option<Quantity>,
}

impl Share {
    fn lent(&self) -> Quantity {
        self.quota - self.kept
    }

    fn used_of_parent(&self) -> Quantity {
        (self.used - self.kept).max(Quantity::ZERO)
    }
}

/// What a ClusterQueue can give of one slot.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// Now, with nothing preempted.
    pub free: Quantity,
    /// Ever: with everything else gone.
    pub ceiling: Quantity,
}

/// One bar of a queue's use.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Use {
    pub cluster_queue: String,
    /// The known LocalQueues that feed it, as `NAMESPACE/NAME`.
    pub local_queues: Vec<String>,
    pub flavor: String,
    pub resource: String,
    pub used: Quantity,
    pub nominal: Quantity,
    /// With all that it may borrow; none if the cohort could not be read.
    pub ceiling: Option<Quantity>,
    /// `used` over `nominal`, above 1 while it borrows.
    pub fraction: f64,
    pub pending: u64,
    pub stopped: bool,
}

impl Queues {
    /// The use of each ClusterQueue that a known LocalQueue feeds, by flavor and resource.
    pub fn uses(&self) -> Vec<Use> {
        let mut uses = Vec::new();
        for (name, queue) in &self.cluster_queues {
            let feeders = self
                .local_queues
                .iter()
                .filter(|(_, local)| local["spec"]["clusterQueue"] == **name);
            let local_queues: Vec<_> =
                feeders.map(|((namespace, name), _)| format!("{namespace}/{name}")).collect();
            for (slot, quota) in queue.quotas.iter().filter(|_| !local_queues.is_empty()) {
                let used = queue.reserved.get(slot).copied().unwrap_or_default();
                let ceiling = Some(self.room(queue, slot).ceiling).filter(|most| *most < UNLIMITED);
                let whole = if quota.nominal.is_zero() {
                    used.max(Quantity::milli(1))
                } else {
                    quota.nominal
                };
                uses.push(Use {
                    cluster_queue: name.clone(),
                    local_queues: local_queues.clone(),
                    flavor: slot.0.clone(),
                    resource: slot.1.clone(),
                    used,
                    nominal: quota.nominal,
                    ceiling,
                    fraction: used.as_f64() / whole.as_f64(),
                    pending: queue.pending(),
                    stopped: stoppage(&queue.object).is_some(),
                });
            }
        }
        uses
    }

    pub(super) fn room(&self, queue: &Pool, slot: &Slot) -> Room {
        let mut chain = vec![share(queue, slot, &[])];
        let (mut parent, mut seen) = (queue.parent.as_deref(), BTreeSet::new());
        while let Some(name) = parent.filter(|name| seen.insert(*name)) {
            chain.push(self.cohort_share(name, slot, &mut BTreeSet::new()));
            parent = self.cohorts.get(name).and_then(|cohort| cohort.parent.as_deref());
        }
        let root = chain.pop().expect("the chain starts with the queue");
        // A cohort that was not read may hold quota of its own.
        let may_have_more = !chain.is_empty() && !self.is_listed(COHORT, "");
        let at_root = Room {
            free: root.quota - root.used,
            ceiling: if may_have_more { UNLIMITED } else { root.quota },
        };
        chain.iter().rev().fold(at_root, |above, share| {
            let cap = share.borrowing_limit.map_or(UNLIMITED, |limit| share.lent() + limit);
            Room {
                free: (share.kept - share.used).max(Quantity::ZERO)
                    + above.free.min(cap - share.used_of_parent()),
                ceiling: share.kept + above.ceiling.min(cap),
            }
        })
    }

    /// A cohort exists as soon as a queue names it, with or without an object of its own.
    fn cohort_share<'a>(
        &'a self,
        name: &'a str,
        slot: &Slot,
        seen: &mut BTreeSet<&'a str>,
    ) -> Share {
        seen.insert(name);
        let is_member = |pool: &Pool| pool.parent.as_deref() == Some(name);
        let queues = self.cluster_queues.values().filter(|queue| is_member(queue));
        let mut members: Vec<_> = queues.map(|queue| share(queue, slot, &[])).collect();
        for (child, cohort) in &self.cohorts {
            if is_member(cohort) && !seen.contains(child.as_str()) {
                members.push(self.cohort_share(child, slot, seen));
            }
        }
        share(self.cohorts.get(name).unwrap_or(&Pool::default()), slot, &members)
    }
}

fn share(pool: &Pool, slot: &Slot, members: &[Share]) -> Share {
    let own = pool.quotas.get(slot).copied().unwrap_or_default();
    let start = (own.nominal, pool.reserved.get(slot).copied().unwrap_or_default());
    let (quota, used) = members.iter().fold(start, |(quota, used), member| {
        (quota + member.lent(), used + member.used_of_parent())
    });
    let kept =
        own.lending_limit.map_or(Quantity::ZERO, |limit| (quota - limit).max(Quantity::ZERO));
    Share { quota, used, kept, borrowing_limit: own.borrowing_limit }
}
