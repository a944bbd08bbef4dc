//! Whether a revision comes before or after the one that a cluster has recorded.

use git2::Oid;

use super::git::parents;
use super::history::History;
use super::remote::USUAL_DEPTH;
use super::{Order, Remote, Source};
use crate::error::Result;

impl Source {
    /// How this revision stands to a recorded commit. Unless it is the same or provably newer,
    /// the remote is asked for its tip: what was fetched earlier may have been overtaken since.
    pub fn order(&self, recorded: &str) -> Order {
        let order = self.history().and_then(|found| found.map(|h| h.order(recorded)).transpose());
        order.ok().flatten().unwrap_or(Order::Unproved { tip: false })
    }
}

impl History {
    fn order(&self, recorded: &str) -> Result<Order> {
        let is_followed = self.remote.as_ref().is_some_and(|remote| remote.is_followed);
        // An old tag or branch was fetched alone, without the commits that came after it.
        let fetch = || self.remote.as_ref().filter(|_| !is_followed)?.search(recorded, "").ok();
        let known = || self.git.commit(recorded);
        let recorded = match known().or_else(|| fetch().and_then(|_| known())) {
            None if self.remote.is_none() => return self.order_beyond_clone(recorded),
            found => found,
        };
        let older = match recorded {
            Some(recorded) if recorded == self.head => return Ok(Order::Same),
            Some(recorded) if self.git.descends(self.head, recorded)? => return Ok(Order::Newer),
            Some(recorded) => self.git.descends(recorded, self.head)?,
            None => false,
        };
        let elsewhere = recorded.map_or(Ok(false), |commit| self.is_on_another_branch(commit))?;
        // A clone that is behind is out of date, but the remote itself may have been wound back.
        // If the newer commit lives on in another branch, that counts only for the deployed one.
        let is_deployed = |remote: &Remote| {
            !elsewhere || is_followed || remote.tip("HEAD").is_ok_and(|tip| tip == self.head)
        };
        if older && !self.remote.as_ref().is_some_and(is_deployed) {
            return Ok(Order::Older);
        }
        let tip = self.is_tip(elsewhere).unwrap_or(false);
        // A branch that was fetched and has moved since: someone may have deployed its new tip.
        let overtaken = is_followed || (self.remote.is_some() && self.reference.is_some());
        Ok(if !tip && (older || overtaken) { Order::Older } else { Order::Unproved { tip } })
    }

    /// For a commit that a clone lacks, because it is shallow or out of date.
    fn order_beyond_clone(&self, recorded: &str) -> Result<Order> {
        let parents =
            self.git.with(|repository| Ok(parents(&repository.find_commit(self.head)?)))?;
        if parents.iter().any(|parent| parent == recorded) {
            return Ok(Order::Newer);
        }
        let branch = self.reference.as_deref().and_then(branch_name);
        let Some(origin) = self.origin() else {
            return Ok(Order::Unproved { tip: branch.is_some() });
        };
        let default = origin.tip("HEAD");
        if default.as_ref() == Ok(&self.head) {
            return Ok(Order::Unproved { tip: true });
        }
        let tip = branch.map_or(default.clone(), |branch| origin.tip(branch))?;
        let git = origin.extend(self, tip, USUAL_DEPTH)?;
        let is_on = |tip: Oid| -> Result<bool> {
            let git = origin.extend(self, tip, USUAL_DEPTH)?;
            git.commit(recorded).map_or(Ok(false), |it| Ok(it == tip || git.descends(tip, it)?))
        };
        Ok(match git.commit(recorded) {
            Some(recorded) if git.descends(self.head, recorded)? => Order::Newer,
            Some(recorded) if git.descends(recorded, self.head)? => Order::Older,
            // The tip of a side branch does not replace what the default branch deployed.
            _ => Order::Unproved { tip: tip == self.head && !default.map_or(Ok(false), is_on)? },
        })
    }

    /// A clone may have any branch checked out. If the recorded commit is on another one, only
    /// the remote's default branch counts as the deployed one.
    fn is_tip(&self, is_recorded_elsewhere: bool) -> Result<bool> {
        let reference = self.reference.as_deref();
        if let Some(remote) = &self.remote {
            return Ok(remote.tip(reference.unwrap_or("HEAD"))? == self.head);
        }
        let branch = reference.and_then(branch_name).filter(|_| !is_recorded_elsewhere);
        match self.origin() {
            Some(origin) => Ok(origin.tip(branch.unwrap_or("HEAD"))? == self.head),
            None => Ok(branch.is_some()),
        }
    }

    fn is_on_another_branch(&self, commit: Oid) -> Result<bool> {
        let own = self.reference.as_deref().and_then(branch_name);
        self.git.with(|repository| {
            let mut walk = repository.revwalk()?;
            walk.push(commit)?;
            for reference in repository.references()? {
                let reference = reference?;
                let name = reference.name().ok().and_then(branch_name);
                if let Some(tip) = reference.target().filter(|_| name.is_some() && name != own) {
                    walk.hide(tip)?;
                }
            }
            Ok(walk.next().is_none())
        })
    }
}

/// `main`, for both `refs/heads/main` and `refs/remotes/origin/main`.
fn branch_name(reference: &str) -> Option<&str> {
    let tracking = || Some(reference.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    reference.strip_prefix("refs/heads/").or_else(tracking)
}
