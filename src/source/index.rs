//! The paths in git's index. Ignore rules never apply to those, so a folder of tracked files
//! can be read without starting libgit2, which costs more than a small render.

use std::fs;
use std::path::Path;

/// `None` for an index in a form that takes libgit2 to read.
pub fn tracked(work_tree: &Path) -> Option<Vec<Vec<u8>>> {
    let dot_git = work_tree.join(".git");
    let git_dir = match fs::read_to_string(&dot_git) {
        Ok(pointer) => work_tree.join(pointer.strip_prefix("gitdir:")?.trim()),
        Err(_) => dot_git,
    };
    paths(&fs::read(git_dir.join("index")).ok()?)
}

/// Versions 2 and 3 with SHA-1, as gitformat-index(5) describes them.
fn paths(index: &[u8]) -> Option<Vec<Vec<u8>>> {
    const FLAGS_AT: usize = 60;
    let ([2 | 3], rest) = index.strip_prefix(b"DIRC\0\0\0")?.split_first_chunk()? else {
        return None;
    };
    let (count, mut rest) = rest.split_first_chunk()?;
    let mut paths = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(FLAGS_AT..)?.first_chunk()?);
        let start = FLAGS_AT + if flags & 0x4000 == 0 { 2 } else { 4 };
        let end = start + usize::from(flags & 0xfff);
        let (0, path) = rest.get(start..=end)?.split_last()? else { return None };
        if path.is_empty() || path.contains(&0) {
            return None;
        }
        paths.push(path.to_vec());
        rest = rest.get((end + 1).next_multiple_of(8)..)?;
    }
    Some(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_read_whole_or_not_at_all() {
        let entry = [&[7; 60][..], &[0, 3], b"a/b", &[0; 7]].concat();
        let index = [&b"DIRC\0\0\0\x02\0\0\0\x02"[..], &entry, &entry].concat();
        assert_eq!(paths(&index).unwrap(), [b"a/b", b"a/b"]);
        assert!((0..index.len()).all(|end| paths(&index[..end]).is_none()));
    }
}
