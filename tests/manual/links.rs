use std::path::Path;

use crate::{path, read};

fn pages() -> Vec<String> {
    let names = std::fs::read_dir(path("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")).collect()
}

/// A heading's anchor, as GitHub makes it.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.replace(|character: char| !character.is_alphanumeric() && character != '-', "")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(["README.md".into(), "CHANGELOG.md".into()]) {
        let text = read(&page);
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone().into()
            } else {
                Path::new(&page).with_file_name(file)
            };
            let target = target.to_str().unwrap();
            let has_heading = || {
                read(target).lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !path(target).exists() || !(heading.is_empty() || has_heading()) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read("README.md");
    assert_eq!(
        pages()
            .into_iter()
            .filter(|page| !readme.contains(&format!("({page})")))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}
