//! `diff --base`: two revisions compared with no cluster.
