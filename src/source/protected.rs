//! A tree whose policy comes from another revision than its workloads.

use std::sync::Arc;

use super::files::normal;
use super::{Entry, MARKER, Tree};
use crate::error::Result;

pub struct Protected {
    pub policy: Arc<dyn Tree>,
    pub rest: Arc<dyn Tree>,
}

fn is_policy(path: &str) -> bool {
    matches!(path.split('/').next(), Some(MARKER | "environments" | "templates"))
}

impl Protected {
    fn holder(&self, path: &str) -> Result<&dyn Tree> {
        Ok(if is_policy(&normal(path)?) { &*self.policy } else { &*self.rest })
    }
}

impl Tree for Protected {
    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        if !normal(folder)?.is_empty() {
            return self.holder(folder)?.list(folder);
        }
        let policy = self.policy.list("")?.into_iter().flatten().filter(|e| is_policy(&e.path));
        let rest = self.rest.list("")?.into_iter().flatten().filter(|e| !is_policy(&e.path));
        let mut entries: Vec<_> = policy.chain(rest).collect();
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(Some(entries))
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        self.holder(path)?.read(path, limit)
    }
}
