//! Assigns flavors to a workload's pod sets as Kueue does, and says what it is short of.

use std::collections::BTreeMap;

use serde_json::Value;

use super::capacity::{Pool, Room, Slot};
use super::verdict::Reason;
use super::{FLAVOR, Fit, Queues, flavor};
use crate::json::{items, text};
use crate::quantity::Quantity;
use crate::quota::{self, PodSet, Role};

/// The quota that a workload takes.
pub type Claim = BTreeMap<Slot, Quantity>;

impl Queues {
    pub(super) fn fit(
        &self,
        name: &str,
        queue: &Pool,
        sets: &[PodSet],
        claim: &mut Claim,
    ) -> Reason {
        let shortage = match self.assign(queue, sets, |room| room.free) {
            Ok(_)
                if queue.object["spec"]["queueingStrategy"] == "StrictFIFO"
                    && queue.pending() > 0 =>
            {
                let message = format!(
                    "fits, but queue {name} is strictly in order and has {} waiting",
                    queue.pending()
                );
                return Reason::new(Fit::Waits, message);
            }
            Ok(taken) => {
                *claim = taken;
                return Reason::new(Fit::Now, format!("fits in queue {name} now"));
            }
            Err(shortage) => shortage,
        };
        match self.assign(queue, sets, |room| room.ceiling) {
            Ok(_) => shortage.explain(Fit::Waits, name, sets),
            Err(shortage) => shortage.explain(Fit::Never, name, sets),
        }
    }

    /// Gives each pod set, for each group of resources, the first flavor that suits it and has room.
    fn assign(
        &self,
        queue: &Pool,
        sets: &[PodSet],
        room: impl Fn(Room) -> Quantity,
    ) -> Result<Claim, Shortage> {
        let groups = items(&queue.object["spec"]["resourceGroups"]);
        let covers = |group: &Value, resource: &str| {
            items(&group["coveredResources"]).iter().any(|it| it == resource)
        };
        let mut claim = Claim::new();
        for set in sets.iter().filter(|set| set.count > 0) {
            if let Some((resource, _)) = set
                .requests
                .iter()
                .find(|(name, _)| !groups.iter().any(|group| covers(group, name)))
            {
                return Err(Shortage::Uncovered(resource.into()));
            }
            for group in groups {
                let per_pod = set.requests.iter().chain([(quota::PODS, Quantity::whole(1))]);
                let needs = per_pod
                    .filter(|(name, _)| covers(group, name))
                    .map(|(name, each)| (name, each * set.count));
                let needs: Vec<_> = needs.collect();
                if !needs.is_empty() {
                    let flavor = self.pick(group, set, |flavor| {
                        needs.iter().find_map(|(resource, amount)| {
                            let slot = (flavor.to_owned(), (*resource).to_owned());
                            let needed = *amount + claim.get(&slot).copied().unwrap_or_default();
                            let room = room(self.room(queue, &slot)).max(Quantity::ZERO);
                            let has_choice = items(&group["flavors"]).len() > 1;
                            (needed > room).then_some(Lack { slot, needed, room, has_choice })
                        })
                    })?;
                    for (resource, amount) in needs {
                        *claim.entry((flavor.into(), resource.into())).or_default() += amount;
                    }
                }
            }
        }
        Ok(claim)
    }

    fn pick<'a>(
        &self,
        group: &'a Value,
        set: &PodSet,
        lack: impl Fn(&str) -> Option<Lack>,
    ) -> Result<&'a str, Shortage> {
        let (mut objections, mut lacks) = (Vec::new(), Vec::new());
        for name in items(&group["flavors"]).iter().map(|flavor| text(&flavor["name"])) {
            let objection = match self.flavors.get(name) {
                Some(flavor) => flavor::objection(flavor, &set.template["spec"]),
                None => self.is_listed(FLAVOR, "").then(|| "does not exist".into()),
            };
            match (objection, lack(name)) {
                (Some(objection), _) => objections.push(format!("{name} {objection}")),
                (None, Some(lack)) => lacks.push(lack),
                (None, None) => return Ok(name),
            }
        }
        let closest = lacks.into_iter().min_by_key(|lack| lack.needed - lack.room).map(Box::new);
        Err(closest.map_or(Shortage::NoFlavor(set.name.into(), objections), Shortage::Quota))
    }
}

enum Shortage {
    /// A resource that the queue has no quota for.
    Uncovered(String),
    /// A pod set, and what rules out each flavor for it.
    NoFlavor(String, Vec<String>),
    Quota(Box<Lack>),
}

struct Lack {
    slot: Slot,
    needed: Quantity,
    room: Quantity,
    /// Whether the resource comes in other flavors too.
    has_choice: bool,
}

impl Shortage {
    fn explain(self, fit: Fit, queue: &str, sets: &[PodSet]) -> Reason {
        let (message, hint) = match self {
            Self::Uncovered(resource) => {
                let message = format!("asks for {resource}, which queue {queue} does not cover");
                let hint = "drop the request or add it to the ClusterQueue's `coveredResources`, unless Kueue is set to ignore it";
                return Reason {
                    uncovered: Some(resource),
                    ..Reason::new(fit, message).hint(hint)
                };
            }
            Self::NoFlavor(set, objections) => (
                format!("has no flavor for `{set}` in queue {queue}: {}", objections.join("; ")),
                "change its `nodeSelector`, `affinity` or `tolerations`",
            ),
            Self::Quota(lack) => {
                let Lack { slot: (flavor, resource), needed, room, has_choice } = *lack;
                // With one flavor, the later pod sets are bound for the same quota.
                let total = quota::total(sets).get(&resource);
                let needed = if has_choice { needed } else { needed.max(total) };
                let submitter = sets
                    .iter()
                    .find(|set| set.role == Role::Submitter)
                    .map(|set| set.requests.get(&resource));
                let note =
                    match submitter.filter(|share| needed == total && needed - *share <= room) {
                        Some(share) => format!(", {} of it for the submitter", share.rounded()),
                        None => String::new(),
                    };
                let flavor =
                    if has_choice { format!(" of flavor {flavor}") } else { String::new() };
                let needs = format!("needs {} {resource}{flavor}{note}", needed.rounded());
                if fit == Fit::Waits {
                    let free = format!("queue {queue} has {} free", room.rounded());
                    return Reason::new(fit, format!("{needs}; {free}, so it waits its turn"));
                }
                (
                    format!("{needs}; queue {queue} can give {} at most", room.rounded()),
                    "ask for less, or use a queue with more quota",
                )
            }
        };
        Reason::new(fit, message).hint(hint)
    }
}
